from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families


def metrics(port, host="127.0.0.1"):
    """Scrapes a daemon. Each sample's key is its name and its labels' values, joined by spaces."""
    with build_opener(ProxyHandler({})).open(f"http://{host}:{port}/metrics") as page:
        families = text_string_to_metric_families(page.read().decode())
    return {
        " ".join([sample.name, *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }

from support.commands import invoke
from support.formats import write

TABLE = "id,text,n,price,code,\x1b[2J\n1,a,5,$19.99,1234567890123456789,true\n"
LISTING = r"Metadata: \x1b[2J (booleans), code (strings), n (numbers), price (strings)."


def test_each_build_ends_with_the_types_of_its_columns(tmp_path):
    table, work = write(tmp_path / "a.csv", TABLE), tmp_path / "work"
    built = invoke("index", table, "--out", tmp_path / "index")
    invoke("stage", "partition", table, "--work", work)
    invoke("stage", "shard", "--work", work, "--shard", 0)
    published = invoke("stage", "publish", "--work", work, "--out", tmp_path / "staged")
    assert built.stderr.splitlines()[-1] == published.stderr.splitlines()[-1] == LISTING

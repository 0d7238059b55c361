"""Checks a search's options against each other and against its algorithm."""

from asc_contract.errors import OptionError


cdef Rules read_rules(options, tuple honoured, double deadline) except *:
    """Raises OptionError for a bad option, or one that is set and is not among `honoured`."""
    cdef Rules rules = Rules(options.mu, options.eta, INFINITY, SIZE_MAX, SIZE_MAX, INFINITY,
                             deadline, WORK_A_CLOCK_READING, False)
    if rules.mu != 1:
        require("mu", options, honoured)
    if rules.eta != 1:
        require("eta", options, honoured)
    if not 0 < rules.mu <= rules.eta <= 1:
        raise OptionError(f"0 < mu <= eta <= 1 must hold, but mu is {rules.mu} and eta is "
                          f"{rules.eta}")
    if options.time_budget is not None:
        rules.seconds = budget("time_budget", options, honoured)
    if options.cluster_budget is not None:
        rules.clusters = min(budget("cluster_budget", options, honoured), SIZE_MAX)
    if options.postings_budget is not None:
        rules.postings = min(budget("postings_budget", options, honoured), SIZE_MAX)
    return rules


cdef budget(str name, options, tuple honoured):
    require(name, options, honoured)
    amount = getattr(options, name)
    if not amount > 0:
        raise OptionError(f"{name} must be above 0, not {amount}")
    return amount


cdef require(str name, options, tuple honoured):
    if name not in honoured:
        takes = f"it takes {', '.join(honoured)}" if honoured else "it is always exact"
        raise OptionError(f"{options.algorithm} cannot honour {name}: {takes}")

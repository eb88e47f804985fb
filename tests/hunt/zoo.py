"""The zoo and its benchmark, which plays episodes in this process, for the hunt's tests."""

import importlib.util
import sys
from math import inf

from support.harness import ROOT

from seatrial.suite.load import SuiteSource, load_suite

_spec = importlib.util.spec_from_file_location("hunt_benchmark", ROOT / "benchmarks" / "hunt" / "run.py")
benchmark = sys.modules["hunt_benchmark"] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(benchmark)

ZOO = ROOT / "benchmarks" / "hunt" / "zoo" / "suite.yaml"


def runner(agent, suite=ZOO, most=inf, seed=0, tasks=()):
    pool = benchmark.OwnProcess(load_suite(SuiteSource(suite, agents=[agent], tasks=tasks)).experiment)
    return benchmark.new_lab(pool, agent, seed, most)


def aims(case):
    return [(fault.tool, fault.call, fault.kind, fault.when) for fault in case.faults]

"""Solves a scenario with HiGHS or with OR-Tools' CP-SAT, and prints the result as JSON.

    python benches/peer.py SCENARIO.json [--solver cp-sat] [--objective throughput] [--gap 0.001]

`seconds` is for the solve alone. Under makespan, HiGHS gets a program in which a device may run two ops at once.
"""

import argparse
import json
import math
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from peer_program import CALLER, Builder, Program

# CP-SAT takes only integers, so times are in this many parts of a microsecond, and factors in this many parts of one.
PARTS = 100


@dataclass
class Result:
    lower_bound: float
    seconds: float
    # Of the columns, if a solution was found.
    values: list[float] | None


def with_highs(program: Program, gap: float, time_limit: float, threads: int) -> Result:
    # The two solvers cannot be loaded into one process, since each brings its own HiGHS.
    import highspy

    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    highs.setOptionValue("output_flag", False)
    costs = dict(program.objective)
    for index, column in enumerate(program.columns):
        highs.addCol(costs.get(index, 0), 0, column.most, 0, [], [])
        if column.is_integer:
            highs.changeColIntegrality(index, highspy.HighsVarType.kInteger)
    for row in program.rows:
        factors: dict[int, float] = defaultdict(float)
        for index, factor in row.terms:
            factors[index] += factor
        highs.addRow(row.least, row.most, len(factors), list(factors), list(factors.values()))
    highs.setOptionValue("threads", threads)
    highs.setOptionValue("mip_rel_gap", gap)
    highs.setOptionValue("time_limit", time_limit)
    started = time.perf_counter()
    highs.run()
    seconds = time.perf_counter() - started
    info = highs.getInfo()
    values = list(highs.getSolution().col_value) if math.isfinite(info.objective_function_value) else None
    return Result(max(info.mip_dual_bound, 0), seconds, values)


def with_cp_sat(program: Program, gap: float, time_limit: float, threads: int) -> Result:
    from ortools.sat.python import cp_model

    model = cp_model.CpModel()
    scales = [PARTS if column.is_amount else 1 for column in program.columns]
    variables = [
        model.new_int_var(0, math.ceil(column.most * scale), "")
        for column, scale in zip(program.columns, scales, strict=True)
    ]

    def total(terms: list[tuple[int, float]]) -> "cp_model.LinearExpr":
        factors = [round(factor * PARTS / scales[index]) for index, factor in terms]
        return cp_model.LinearExpr.weighted_sum([variables[index] for index, _ in terms], factors)

    for row in program.rows:
        least = math.floor(row.least * PARTS) if math.isfinite(row.least) else cp_model.INT_MIN
        most = math.ceil(row.most * PARTS) if math.isfinite(row.most) else cp_model.INT_MAX
        model.add_linear_constraint(total(row.terms), least, most)
    for tasks in program.tasks.values():
        model.add_no_overlap(
            model.new_optional_fixed_size_interval_var(
                variables[task.start], round(task.time * PARTS), variables[task.is_there], ""
            )
            for task in tasks
        )
    model.minimize(total(program.objective))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = threads
    solver.parameters.relative_gap_limit = gap
    solver.parameters.max_time_in_seconds = time_limit
    is_found = solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    values = [solver.value(each) / scale for each, scale in zip(variables, scales, strict=True)] if is_found else None
    return Result(max(solver.best_objective_bound / PARTS, 0), solver.wall_time, values)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenario", type=Path)
    parser.add_argument("--solver", choices=["highs", "cp-sat"], default="highs")
    parser.add_argument("--objective", choices=["latency", "throughput", "makespan"], default="latency")
    parser.add_argument("--gap", type=float, default=0.0)
    parser.add_argument("--time-limit", type=float, default=60.0)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    is_highs = arguments.solver == "highs"
    program = Builder(json.loads(arguments.scenario.read_text()), arguments.objective, is_tight=is_highs).program
    solve = with_highs if is_highs else with_cp_sat
    result = solve(program, arguments.gap, arguments.time_limit, arguments.threads)
    answer = {"cost": None, "devices": None, "lower_bound": result.lower_bound, "seconds": result.seconds}
    if values := result.values:
        devices = {op: max(on, key=lambda device: values[on[device]]) for op, on in program.on.items() if op != CALLER}
        cost = sum(values[index] * factor for index, factor in program.objective)
        print(json.dumps(answer | {"cost": cost, "devices": devices}))
    else:
        print(json.dumps(answer))


if __name__ == "__main__":
    main()

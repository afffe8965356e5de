"""Plans one graph with SAGA's HEFT: peer_saga.py PROBLEM.json ROUNDS.

Prints the CPU seconds and the makespan of each round. Needs Python 3.12 and anrg-saga 2.1.
"""

import itertools
import json
import logging
import sys
import time
from pathlib import Path

from saga import Network, TaskGraph
from saga.schedulers.heft import HeftScheduler


def main() -> None:
    problem = json.loads(Path(sys.argv[1]).read_text())
    # SAGA warns that it adds a common source and sink.
    logging.disable(logging.WARNING)
    nodes = [(f"p{number}", speed) for number, speed in enumerate(problem["speeds"])]
    pairs = itertools.combinations([name for name, _ in nodes], 2)
    network = Network.create(nodes, [(a, b, problem["bytes_per_second"]) for a, b in pairs])
    graph = TaskGraph.create(
        [(str(task), cost) for task, cost in enumerate(problem["costs"])],
        [(str(source), str(target), size) for source, target, size in problem["edges"]],
    )
    rounds = []
    for _ in range(int(sys.argv[2])):
        start = time.process_time()
        schedule = HeftScheduler().schedule(network, graph)
        rounds.append((time.process_time() - start, schedule.makespan))
    print(json.dumps(rounds))


if __name__ == "__main__":
    main()

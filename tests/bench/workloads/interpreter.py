"""A mixed workload for the Python interpreter. usage: interpreter.py ROUNDS"""
import collections
import heapq
import json
import re
import sys
from collections.abc import Iterator


class Node:
    def __init__(self, key: int) -> None:
        self.key = key
        self.children: dict[bool, Node] = {}

    def insert(self, key: int) -> None:
        side = key >= self.key
        if side in self.children:
            self.children[side].insert(key)
        else:
            self.children[side] = Node(key)

    def __iter__(self) -> Iterator[int]:
        yield from self.children.get(False, ())
        yield self.key
        yield from self.children.get(True, ())


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def one_round(seed: int) -> int:
    numbers = [(seed + i) * 2654435761 % 10007 for i in range(300)]
    tree = Node(5000)
    for n in numbers:
        tree.insert(n)
    text = " ".join(f"w{n % 97:x}={n / 7:.2f}" for n in tree)
    counts = collections.Counter(match.group(1) for match in re.finditer(r"(\w+)=(\d+)\.\d", text))
    copy: list[int] = json.loads(json.dumps({"counts": counts, "numbers": sorted(numbers, key=str)}))["numbers"]
    failures = 0
    for word in text.split()[:100]:
        try:
            int(word[1:3])
        except ValueError:
            failures += 1
    return sum(heapq.nsmallest(20, copy)) + fibonacci(14) + failures + len(str(7 ** 900))


print(sum(one_round(i) for i in range(int(sys.argv[1]))))

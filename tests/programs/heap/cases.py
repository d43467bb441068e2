"""cases.py SEED: prints a Swift program that keeps the empty cases of random enums on the heap.

For each, that program prints the object's address, the way to the case, and the case.
"""

import random
import sys

TYPES = 150
PRELUDE = """
protocol Bound: AnyObject {}
final class Leaf {}
struct Weak { weak var link: Bound? }
struct Unowned { unowned var link: Leaf? }
enum Either<A, B> { case left(A), right(B), e0, e1, e2 }
final class Cell<T> { var value: T; init(_ value: T) { self.value = value } }
func keep<T>(_ value: T, _ text: String) { print(pinned(Cell(value)), text) }
"""
PAYLOADS = ["Int", "Int8", "Int16", "Bool", "Leaf", "String", "Any", "Bound", "[Leaf]", "Weak",
            "Unowned", "() -> Void", "(Leaf, Leaf)", "(Bool, Int8)", "(Int8, Leaf)", "Any.Type",
            "UnsafeRawPointer", "(Leaf, Leaf, Leaf, Leaf, Leaf)"]


def within(name, case, step, inner):
    return [(f"{name}.{case}({value})", step + way, last) for value, way, last in inner]


def own_cases(name, count):
    numbers = {0, count - 1, count // 2, random.randrange(count)} if count else ()
    return [(f"{name}.e{number}", "", f".e{number}") for number in sorted(numbers)]


def pick(depth):
    """A type's name, and some values of it: their source, the way to their case, and that case."""
    if depth == 0:
        return f"({random.choice(PAYLOADS)})", []
    choice = random.random()
    if choice < 0.3:
        inner, values = pick(depth - 1)
        name = f"Optional<{inner}>"
        return name, [(f"{name}.none", "", "nil")] + within(name, "some", "", values)
    if choice < 0.4:
        (left, values), (right, _) = pick(depth - 1), pick(0)
        name = f"Either<{left}, {right}>"
        return name, own_cases(name, 3) + within(name, "left", ".left", values)
    payloads = [pick(random.randrange(depth)) for _ in range(random.choice([0, 1, 1, 2, 2, 3, 5]))]
    empty = random.choice([0, 1, 2, 3, 5, 9, 300] if payloads else [2, 7, 300])
    cases = [f"e{i}" for i in range(empty)]
    cases += [f"p{i}({kind})" for i, (kind, _) in enumerate(payloads)]
    name = f"T{len(declarations)}"
    declarations.append(f"enum {name} {{ case {', '.join(cases)} }}")
    return name, own_cases(name, empty) + [
        value for i, (_, values) in enumerate(payloads)
        for value in within(name, f"p{i}", f".p{i}", values)]


random.seed(sys.argv[1])
declarations = []
print(PRELUDE)
for number in range(TYPES):
    _, samples = pick(random.randint(1, 4))
    print(f"func make{number}() {{")
    for source, path, expected in samples:
        print(f'  keep({source}, "value{path} {expected}")')
    print(f"}}\nmake{number}()")
print('pause("ready")')
print("\n".join(declarations))

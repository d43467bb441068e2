"""layouts.py SEED: prints a Swift program that keeps values of random types on the heap.

Every Leaf in it is held by those values alone, so its strong count says how many edges a reader
must find. Each value is assigned over others, which leaves stale pointers in its unused bytes.
"""

import random
import sys

TYPES = 120
PRELUDE = """
protocol Bound: AnyObject {}
protocol Open {}
final class Leaf: Bound, Open {}
final class Bystander: Bound {}
struct Thrown: Error, @unchecked Sendable { let leaf: Leaf }
enum Three { case a, b, c }
enum Narrow { case a(Leaf), b(Leaf), c(Bool), d }
enum Wide { case a(Leaf, Leaf, Leaf, Leaf), b(Leaf), c(Leaf, Leaf), d }
enum Either<A, B> { case left(A), right(B), neither }
struct Both<A, B> { var a: A; var b: B }
final class Cell<T> { var value: T; init(_ value: T) { self.value = value } }
let bystander = Bystander()
var kept: [AnyObject] = []
func closure() -> () -> Void { let (a, b) = (Leaf(), Leaf()); return { escape((a, b)) } }
func keep<T>(_ values: T...) {
  let cell = Cell(values[0])
  for value in values { cell.value = value }
  kept += [cell, Cell(values), Cell<Any>(values[1])]
}
"""

# A type is its name and a function that gives the source of a value.
SIMPLE = [
    ("Int", "-1"), ("Int8", "-1"), ("Int16", "-1"), ("Bool", "true"), ("Float", "1"), ("()", "()"),
    ("Three", "Three.c"), ("UnsafeRawPointer", "UnsafeRawPointer(address(bystander))"),
    ("String", 'String(repeating: "x", count: 40)'), ("Character", '"c"'),
    ("Any.Type", "Leaf.self"), ("AnyObject", "Leaf()"), ("Any", "Leaf()"), ("Open", "Leaf()"),
    ("Bound", "Leaf()"), ("Error", "Thrown(leaf: Leaf())"), ("[Leaf]", "[Leaf()]"),
    ("() -> Void", "closure()"), ("Narrow", "Narrow.b(Leaf())"), ("Narrow?", "nil"),
    ("Wide", "Wide.c(Leaf(), Leaf())"), ("Wide??", "Wide.b(Leaf())"),
    ("Both<Wide?, Leaf>?", "Both<Wide?, Leaf>(a: nil, b: Leaf())"),
    ("Both<Wide??, Leaf>?", "Both<Wide??, Leaf>(a: nil, b: Leaf())"),
] + [("Leaf", "Leaf()")] * 6
NOT_OWNING = [("weak var", "Bystander?"), ("weak var", "Bound?"), ("unowned var", "Bystander"),
              ("unowned var", "Bound?"), ("unowned(unsafe) var", "Bystander?")]


def pick(depth):
    if depth == 0 or random.random() < 0.25:
        name, value = random.choice(SIMPLE)
        return f"({name})", lambda: f"({value} as {name})"
    return random.choice([optional, optional, struct, enum, enum, enum, generic, pair])(depth - 1)


def declare(text):
    name = f"T{len(declarations)}"
    declarations.append(text.replace("NAME", name))
    return name


def optional(depth):
    inner, value = pick(depth)
    name = f"Optional<{inner}>"
    return name, lambda: f"{name}.none" if random.random() < 0.3 else f"{name}.some({value()})"


def pair(depth):
    (left, first), (right, second) = pick(depth), pick(depth)
    return f"({left}, {right})", lambda: f"({first()}, {second()})"


def struct(depth):
    fields = [(*random.choice(NOT_OWNING), lambda: "bystander") if random.random() < 0.25
              else ("var", *pick(depth)) for _ in range(random.randint(1, 3))]
    body = "; ".join(f"{word} f{i}: {kind}" for i, (word, kind, _) in enumerate(fields))
    name = declare(f"struct NAME {{ {body} }}")
    return name, lambda: "{}({})".format(
        name, ", ".join(f"f{i}: {value()}" for i, (*_, value) in enumerate(fields)))


def enum(depth):
    payloads = [pick(depth) for _ in range(random.choice([1, 2, 2, 3, 5]))]
    empty = random.choice([0, 1, 2, 5])
    cases = [f"{'indirect ' * (random.random() < 0.1)}case p{i}(v: {kind})"
             for i, (kind, _) in enumerate(payloads)] + [f"case e{i}" for i in range(empty)]
    name = declare(f"enum NAME {{ {'; '.join(cases)} }}")

    def value():
        if empty and random.random() < 0.25:
            return f"{name}.e{random.randrange(empty)}"
        case = random.randrange(len(payloads))
        return f"{name}.p{case}(v: {payloads[case][1]()})"

    return name, value


def generic(depth):
    (left, first), (right, second) = pick(depth), pick(depth)
    if random.random() < 0.3:
        both = f"Both<{left}, {right}>"
        return both, lambda: f"{both}(a: {first()}, b: {second()})"
    name = f"Either<{left}, {right}>"
    return name, lambda: name + random.choice([f".left({first()})", f".right({second()})",
                                               ".neither"])


random.seed(sys.argv[1])
declarations = []
print(PRELUDE)
for number in range(TYPES):
    kind, make = pick(random.randint(1, 4))
    holder = declare(f"final class NAME {{ var value: {kind} = {make()} }}")
    print(f"func make{number}() {{ keep({make()}, {make()}, {make()}); kept += [{holder}()] }}")
    print(f"make{number}()")
print("\n".join(declarations))

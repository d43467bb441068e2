// A random graph of objects, printed as it is made so that a test knows the truth.

struct Seeded: RandomNumberGenerator {
  var state: UInt64

  mutating func next() -> UInt64 {
    state &+= 0x9e37_79b9_7f4a_7c15
    let mixed = (state ^ (state >> 30)) &* 0xbf58_476d_1ce4_e5b9
    return (mixed ^ (mixed >> 27)) &* 0x94d0_49bb_1331_11eb
  }
}

final class Vertex: Identity, Delegate, @unchecked Sendable {
  var plain: Vertex?
  var nested = Outer()
  var any: Any = 0
  var delegate: (any Delegate)?
  var choice: Nested? = .nothing
  var either = Either<Int, Vertex>.left(0)
  var array: [Vertex] = []
  var table: [Int: Vertex] = [:]
  var set: Set<Vertex> = []
  weak var weak: Vertex?
  unowned(unsafe) var unsafe: Vertex?
  var number = 0
}

/// Returns the name of the field, or nil if the word that it has stored is no reference.
func connect(_ from: Vertex, to: Vertex, way: Int, turn: Int) -> String? {
  switch way {
  case 0: from.plain = to
  case 1: from.nested.inner.object = to
  case 2: from.any = Small(object: to)
  case 3: from.delegate = to
  case 4: from.choice = turn % 2 == 0 ? .inner(.first(to)) : .other(.pair(left: true, right: to))
  case 5: from.either = .right(to)
  case 6: from.array.append(to)
  case 7: from.table[turn] = to
  case 8: from.set.insert(to)
  case 9: from.weak = to
  case 10: from.unsafe = to
  default:
    from.number = Int(bitPattern: address(to))
    return nil
  }
  return [
    "plain", "nested", "any", "delegate", "choice", "either", "array", "table", "set", "weak",
    "unsafe",
  ][way]
}

@inline(never) func makeRandomGraph(seed: UInt64, count: Int) {
  var random = Seeded(state: seed)
  let vertices = (0..<count).map { _ in Vertex() }
  var used: Set<[Int]> = []
  for (index, vertex) in vertices.enumerated() {
    print("vertex", address(vertex))
    if index % 20 == 0 {
      _ = pinned(vertex)
      print("root", address(vertex))
    }
  }
  for turn in 0..<Int.random(in: count...(3 * count), using: &random) {
    let from = Int.random(in: 0..<count, using: &random)
    // Mostly neighbours, so that there are many small cycles.
    let to =
      (from + count + Int.random(in: -3...3, using: &random) * (turn % 9 == 0 ? 7 : 1)) % count
    let way = Int.random(in: 0..<12, using: &random)
    guard used.insert([from, way, way == 8 ? to : way == 6 || way == 7 ? turn : 0]).inserted else {
      continue
    }
    if let field = connect(vertices[from], to: vertices[to], way: way, turn: turn) {
      print("edge", address(vertices[from]), field, address(vertices[to]))
    }
  }
  print("size", metadata(Vertex.self).load(fromByteOffset: 24, as: UInt32.self))
}

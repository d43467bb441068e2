// Objects and C blocks that hold each other at random, printed so that a test knows the truth.
import Glibc

final class Vertex {
  var left: Vertex?
  var right: Vertex?
  var pointer: UnsafeMutableRawPointer?
  var integer: UInt = 0
}

final class Local { var number = 0 }

let count = 300
let blockWords = 9
nonisolated(unsafe) var rootVertices: [Vertex] = []
nonisolated(unsafe) var rootBlocks: UnsafeMutablePointer<UInt>?

func below(_ limit: Int) -> Int { Int(lrand48()) % limit }
func address(_ vertex: Vertex) -> UInt {
  UInt(bitPattern: Unmanaged.passUnretained(vertex).toOpaque())
}
func show(_ word: String, _ addresses: UInt...) {
  print(word, addresses.map { "0x" + String($0, radix: 16) }.joined(separator: " "))
}

func tagged(_ word: UInt) -> UInt { [word, word, word | 0x40 << 56, word | 1][below(4)] }
func disguised(_ block: UInt) -> UInt { tagged(block + UInt(below(2) * 8 * below(blockWords))) }

/// Everything is allocated before anything is freed, so that no node has a stale word in it.
@inline(never) func makeGraph(borrowing: Bool) {
  let vertices = (0..<count).map { _ in Vertex() }
  let blocks = (0..<count).map { _ in UInt(bitPattern: calloc(blockWords, 8)) }
  rootVertices.reserveCapacity(count)
  rootBlocks = calloc(count, 8).assumingMemoryBound(to: UInt.self)
  for index in 0..<count {
    // Mostly neighbours, so that there are many small cycles.
    func near() -> Int { (index + count + (below(7) - 3) * (below(9) == 0 ? 7 : 1)) % count }
    let (vertex, block) = (vertices[index], blocks[index])
    show("vertex", address(vertex))
    show("block", block)
    for field in 0..<4 where below(3) == 0 {
      let (other, target) = (vertices[near()], blocks[near()])
      switch field {
      case 0: vertex.left = other
      case 1: vertex.right = other
      case 2: vertex.pointer = UnsafeMutableRawPointer(bitPattern: target + UInt(below(2) * 16))
      default: vertex.integer = disguised(target)
      }
      show("holds", address(vertex), field < 2 ? address(other) : target)
    }
    let words = UnsafeMutablePointer<UInt>(bitPattern: block)!
    for word in 0..<blockWords where below(8) == 0 {
      let (other, target) = (vertices[near()], blocks[near()])
      if word % 2 == 0 {
        words[word] = disguised(target)
        show("holds", block, target)
      } else if borrowing && word == 1 {
        words[word] = tagged(address(other) + UInt(below(2) * 16))
        show("borrows", block, address(other))
      } else {
        words[word] = tagged(address(Unmanaged.passRetained(other).takeUnretainedValue()))
        show("holds", block, address(other))
      }
    }
    switch index % 30 {
    case 0:
      rootVertices.append(vertex)
      show("root", address(vertex))
    case 10:
      rootBlocks![index] = disguised(block)
      show("root", block)
    case 20:
      _ = Unmanaged.passRetained(vertex)
      show("retained", address(vertex))
    default: break
    }
  }
}

@inline(never) @_optimize(none) func use(_ object: AnyObject) {}

/// What a compiler does with the locals of a function that never returns.
@inline(never) func dropLocals(_ number: Int) {
  for _ in 0..<number { use(Unmanaged.passRetained(Local()).takeUnretainedValue()) }
}

func run(_ scenario: String, _ number: Int) {
  srand48(number)
  if scenario == "random" { makeGraph(borrowing: number % 2 == 1) } else { dropLocals(number) }
}

// On a thread that then ends, so that no stack has stale pointers.
var thread = pthread_t()
pthread_create(
  &thread, nil,
  { _ in
    run(CommandLine.arguments[1], Int(CommandLine.arguments[2])!)
    return nil
  }, nil)
pthread_join(thread, nil)
if CommandLine.arguments[1] == "exit" { exit(0) }
if getenv("PAUSE") != nil {
  print("ready")
  fflush(nil)
  _ = readLine()
}

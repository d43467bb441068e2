// Usage: sites SCENARIO [COUNT]. Tests find the lines that they expect by the comments on them.
import Foundation

final class Node {  // class Node
  var value = 1
}

final class Leaf {}

struct Record {
  var node: Node
  var leaf: Leaf
  var text: String
}

nonisolated(unsafe) var slot: Node?
nonisolated(unsafe) var textSlot = ""
nonisolated(unsafe) var recordSlot: Record?
nonisolated(unsafe) var callback: () -> Int = { 0 }
nonisolated(unsafe) var turns = 0

@inline(never) func hot(_ node: Node) {
  slot = node  // hot
  turns += 1
}

@inline(never) func cold(_ node: Node) {
  slot = node  // cold
  turns += 2
}

@inline(__always) func inlined(_ node: Node) {
  _ = Unmanaged.passUnretained(node).retain()  // inlined
}

@inline(never) func inlining(_ node: Node) {
  inlined(node)  // inlining
  turns += 3
}

@inline(never) func tail(_ node: Unmanaged<Node>) {
  node.release()  // tail
}

@inline(never) func copyText(_ text: String) {
  textSlot = text  // text
  turns += 4
}

@inline(never) func copyRecord(_ record: Record?) {
  recordSlot = record  // record
  turns += 5
}

@inline(never) func load(_ holder: Holder) {
  turns += holder.node?.value ?? 0  // weak
}

final class Holder {
  weak var node: Node?
}

@inline(never) func makeCallback(_ node: Node, _ leaf: Leaf, _ number: Int) {
  callback = { node.value + number + ObjectIdentifier(leaf).hashValue }  // closure
}

@inline(never) func encode(_ numbers: [String: [Int]]) {
  turns += try! JSONEncoder().encode(numbers).count  // encode
}

/// Through libc, which has no frame pointers.
@inline(never) func sortInLibc() {
  var numbers: [Int32] = [2, 1]
  qsort(&numbers, 2, 4) { _, _ in
    hot(shared)
    return 0
  }
  turns += 1
}

@inline(never) func descend(_ depth: Int, _ node: Node) {
  if depth == 0 { hot(node) } else { descend(depth - 1, node) }
  turns += 1
}

/// Each bit of `path` chooses a line to call from, so each path has a stack of its own.
@inline(never) func branch(_ path: Int, _ depth: Int, _ node: Unmanaged<Node>) {
  if depth == 0 {
    direct_pairs(node.toOpaque(), 1)
  } else if path & 1 == 0 {
    branch(path >> 1, depth - 1, node)
    turns += 1
  } else {
    turns ^= 2
    branch(path >> 1, depth - 1, node)
    escape(())
  }
  turns += 1
}

@inline(never) func innerAsync(_ node: Node, _ count: Int) async -> Int {
  await Task.yield()
  for _ in 0..<count { hot(node) }
  for _ in 0..<count / 100 { encode(["a": [1]]) }
  return turns
}

@inline(never) func middleAsync(_ node: Node, _ count: Int) async -> Int {
  await innerAsync(node, count) + 1
}

@inline(never) func outerAsync(_ node: Node, _ count: Int) async -> Int {
  await middleAsync(node, count) + 1
}

@inline(never) func two(_ node: Node, _ count: Int) {
  for _ in 0..<9 * count { hot(node) }
  for _ in 0..<count { cold(node) }
}

@inline(never) func shapes(_ node: Node) {
  let text = String(repeating: "x", count: 100 + turns)
  let record = Record(node: Node(), leaf: Leaf(), text: text)
  let holder = Holder()
  holder.node = node
  for _ in 0..<100 { inlining(node) }
  for _ in 0..<100 { tail(.passUnretained(node)) }
  for _ in 0..<200 { copyText(text) }
  for _ in 0..<300 { copyRecord(record) }
  for _ in 0..<400 { load(holder) }
  makeCallback(node, record.leaf, turns)
}

nonisolated(unsafe) let shared = Node()

func run(_ scenario: String, _ count: Int) {
  switch scenario {
  case "two": two(shared, count)
  case "shapes": shapes(shared)
  case "encode": for _ in 0..<count { encode(["a": [1, 2], "b": [3]]) }
  case "libc": for _ in 0..<count { sortInLibc() }
  case "deep": descend(count, shared)
  case "paths": for path in 0..<count { branch(path, 20, .passUnretained(shared)) }
  case "timed":
    timeOnDemand(units: 100_000) { timedAt(depth: count) }
  case "async":
    let finished = DispatchSemaphore(value: 0)
    Task.detached {
      turns += await outerAsync(shared, count)
      finished.signal()
    }
    finished.wait()
  default: fatalError("no scenario \(scenario)")
  }
}

@inline(never) func timedAt(depth: Int) {
  if depth > 0 {
    timedAt(depth: depth - 1)
  } else {
    let node = shared
    for _ in 0..<50_000 { cold(node) }
  }
  turns += 1
}

pause("ready")
run(CommandLine.arguments[1], CommandLine.arguments.dropFirst(2).first.flatMap { Int($0) } ?? 1000)
pause("done")
_exit(0)

// A service whose memory is in buffers. Each argument is a step, such as `cache=100`. With PAUSE
// set, it says "ready" at `wait` and at its end, and goes on after a line of input.
import Foundation

let bufferSize = 32_000

final class Cache {
  var pages: [Int: Data] = [:]
}

final class Buffer {
  let bytes = UnsafeMutableRawPointer.allocate(byteCount: bufferSize, alignment: 16)

  init() { bytes.initializeMemory(as: UInt8.self, repeating: 1, count: bufferSize) }
  deinit { bytes.deallocate() }
}

final class Connection {
  let input = Buffer()
  var onClose: (() -> Void)?
}

final class Request {
  var id = 0
}

let cache = Cache()
var survivors: [UnsafeMutableRawPointer] = []

@inline(never) @_optimize(none) func escape<T>(_ value: T) {}

@inline(never) func cachePage() {
  let text = "private page contents "
  cache.pages[cache.pages.count] = Data(String(repeating: text, count: 64_000 / text.count).utf8)
}

@inline(never) func leakConnection() {
  let connection = Connection()
  connection.onClose = { escape(connection) }
}

@inline(never) func losePointer() {
  let pointer = UnsafeMutablePointer<UInt8>.allocate(capacity: 1000)
  pointer.initialize(repeating: 2, count: 1000)
  escape(pointer)
}

@inline(never) func loseRequest() {
  escape(Unmanaged.passRetained(Request()))
}

/// Frees all but one block in 16, which keep the allocator from returning the pages.
func fragment(_ count: Int) {
  let blocks = (0..<count).map { _ in memset(malloc(2000), 3, 2000)! }
  for (index, block) in blocks.enumerated() {
    if index % 16 == 15 { survivors.append(block) } else { free(block) }
  }
}

/// Short-lived allocations, as a service makes for each request.
@inline(never) func serve() {
  escape(Data(count: 200))
}

func waitForInput() {
  guard getenv("PAUSE") != nil else { return }
  print("ready")
  fflush(nil)
  _ = readLine()
}

func perform(_ step: String, times count: Int) {
  let steps = [
    "cache": cachePage, "cycles": leakConnection, "pointers": losePointer,
    "requests": loseRequest, "serve": serve,
  ]
  if step == "fragment" { return fragment(count) }
  let work = steps[step]!
  for _ in 0..<count { work() }
}

for argument in CommandLine.arguments.dropFirst() {
  let parts = argument.split(separator: "=")
  if parts.count == 2 { perform(String(parts[0]), times: Int(parts[1])!) } else { waitForInput() }
}
waitForInput()

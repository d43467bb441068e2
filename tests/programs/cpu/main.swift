// Spends its CPU time on one known cause, at a line marked with its name, until it is ended.
import Glibc

protocol Shape {}
struct Square: Shape {}
final class Counter { var value = 0 }
let counter = Counter()
let buffers = (0..<2).map { _ in UnsafeMutableRawPointer.allocate(byteCount: 4096, alignment: 16) }

@inline(never) @_optimize(none) func keep<T>(_ value: T) {}
@inline(never) @_optimize(none) func hide<T>(_ value: T) -> T { value }

@inline(never) func copy(_ original: [Int]) {
  var changed = original
  changed[0] = 1  // copy
  keep(changed)
}

@inline(never) func cast(_ value: Any) -> Int {
  var found = 0
  for _ in 0..<100 where value is Shape { found += 1 }  // cast
  return found
}

@inline(never) func allocate(_ blocks: UnsafeMutablePointer<UnsafeMutableRawPointer?>) {
  for index in 0..<500 { free(exchange(&blocks[index], with: malloc(index * 16))) }  // alloc
}

@inline(never) func bump(_ value: inout Int) { value &+= 1 }

@inline(never) @_optimize(none) func access(_ counter: Counter) {
  while true { bump(&counter.value) }  // exclusivity
}

@inline(never) func readZeros(_ file: Int32) {
  for _ in 0..<100 { _ = read(file, buffers[0], 4096) }  // kernel
}

// memmove has no frame, so a walk by frame pointers would miss this function.
@inline(never) func threeToOne(_ size: Int) {
  let (to, from) = (buffers[0], buffers[1])
  for _ in 0..<3000 { memmove(to, from, size) }  // three
  for _ in 0..<1000 { memmove(to, from, size) }  // one
}

@inline(never) func keepStep() {
  var now = timespec()
  func isEarly(_ status: Int32) -> Bool { now.tv_nsec % 1_000_000 < 250_000 }
  while isEarly(clock_gettime(CLOCK_MONOTONIC, &now)) {}  // early
  while !isEarly(clock_gettime(CLOCK_MONOTONIC, &now)) {}  // late
}

@inline(never) func inner(_ size: Int) async {
  for _ in 0..<1000 { memmove(buffers[0], buffers[1], size) }  // awaited
  await Task.yield()
}

@inline(never) func outer() async {
  while hide(true) { await inner(hide(4096)) }
}

let numbers = [Int](repeating: 0, count: 4000)
let blocks = calloc(500, 8).assumingMemoryBound(to: UnsafeMutableRawPointer?.self)
let zeros = open("/dev/zero", O_RDONLY)
let scenario = CommandLine.arguments[1]
print("ready")
fflush(nil)
_ = readLine()
switch scenario {
case "copy": while true { copy(hide(numbers)) }
case "cast": while true { keep(cast(hide(Square()))) }
case "alloc": while true { allocate(blocks) }
case "exclusivity": access(counter)
case "kernel": while true { readZeros(zeros) }
case "split": while true { threeToOne(hide(4096)) }
case "step": while true { keepStep() }
case "async":
  Task.detached { await outer() }
  while true { pause() }
default:
  while true { memmove(buffers[0], buffers[1], hide(4096)) }  // top
}

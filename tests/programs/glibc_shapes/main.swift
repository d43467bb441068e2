// Usage: glibc-shapes SCENARIO. Lays memory out as other versions and settings of glibc do.
import Glibc

final class Buffer: ManagedBuffer<Int, AnyObject> {}

final class Owner {
  var buffer: Buffer?
}

final class Local {
  var turns = 0
}

nonisolated(unsafe) let started = UnsafeMutablePointer<sem_t>.allocate(capacity: 1)

/// The cycle passes through the buffer's last element.
@inline(never) func leak(capacity: Int) -> UnsafeMutablePointer<UInt> {
  let owner = Owner()
  let buffer = Buffer.create(minimumCapacity: capacity) { _ in capacity } as! Buffer
  buffer.withUnsafeMutablePointerToElements { elements in
    memset(elements, 0, 8 * capacity)
    (elements + capacity - 1).initialize(to: owner)
  }
  owner.buffer = buffer
  escape(owner)
  return address(buffer).assumingMemoryBound(to: UInt.self)
}

/// From glibc 2.43, the size word of a mapped chunk is 16 bytes short of whole pages.
@inline(never) func leakMapped(hugePageFlag: UInt) {
  let block = leak(capacity: 100_000)
  precondition(block[-1] & 2 != 0)
  if block[-1] % 4096 == 2 { block[-1] -= 16 }
  block[-2] = hugePageFlag
}

func map(_ size: Int) -> UnsafeMutableRawPointer {
  mmap(nil, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
}

@inline(never) func wait(with local: Local, _ other: Local) {
  local.turns += 1
  sem_post(started)
  Glibc.pause()
  other.turns += local.turns
}

/// Each has 24 bytes, so one of two neighbours is aligned as a block of the heap would be.
@inline(never) func keepOnStack() {
  let first = Local()
  let second = Local()
  wait(with: first, second)
  wait(with: second, first)
}

/// From glibc 2.42, stacks share a mapping. Here other memory lies between and above them too.
func startThreadsInOneMapping() {
  let size = 256 << 10
  let memory = map(10 * size)
  sem_init(started, 0, 0)
  for slot in [0, 1, 2, 3, 5, 6, 7, 8] {
    var attributes = pthread_attr_t()
    var thread = pthread_t()
    pthread_attr_init(&attributes)
    pthread_attr_setstack(&attributes, memory + slot * size, size)
    pthread_create(
      &thread, &attributes,
      { _ in
        keepOnStack()
        return nil
      }, nil)
    sem_wait(started)
  }
  // As an allocator of the program's own would place it.
  let owner = Owner()
  memcpy(memory + 4 * size, address(owner), 24)
  memory.storeBytes(of: memory + 4 * size, toByteOffset: 9 * size, as: UnsafeMutableRawPointer.self)
  escape(owner)
}

/// With glibc.malloc.hugetlb=2, the main arena maps pieces, which merge with their neighbours.
func leakBetweenMappings() {
  for turn in 0..<20_000 {
    if turn % 1000 == 0 { memset(map(256 << 10), 0xff, 4096) }
    _ = leak(capacity: 16)
  }
}

/// A stale word on the stack would pass for the reference that keeps a cycle alive.
@inline(never) func wipeStack(_ depth: Int) {
  withUnsafeTemporaryAllocation(byteCount: 1000, alignment: 8) {
    explicit_bzero($0.baseAddress!, $0.count)
    if depth > 0 { wipeStack(depth - 1) }
  }
}

switch CommandLine.arguments[1] {
case "mapped": for flag: UInt in [0, 1] { leakMapped(hugePageFlag: flag) }
case "stacks": startThreadsInOneMapping()
case "pieces": leakBetweenMappings()
default: fatalError("no such scenario")
}
wipeStack(16)
pause("ready")
_exit(0)

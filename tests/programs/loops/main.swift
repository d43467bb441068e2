// Loops that lose an object in each turn, and then wait for good with the last in a register.
import Glibc

let turns = 12
nonisolated(unsafe) let waiting = UnsafeMutablePointer<sem_t>.allocate(capacity: 1)
/// Of each loop, inverted so that they are no pointers.
nonisolated(unsafe) let lastAddresses = UnsafeMutablePointer<UInt>.allocate(capacity: 4)

final class Item {
  @inline(never) @_optimize(none) func loseSelf(in loop: Int) { lose(self, in: loop) }

  @inline(never) func use(after turn: Int) {
    rest(after: turn)
    loseSelf(in: 3)
  }
}

@inline(never) @_optimize(none) func lose(_ item: Item, in loop: Int) {
  lastAddresses[loop] = ~UInt(bitPattern: Unmanaged.passRetained(item).toOpaque())
}

@inline(__always) func restInPlace(after turn: Int) {
  if turn < turns { return }
  sem_post(waiting)
  pause()
}

@inline(never) func rest(after turn: Int) { restInPlace(after: turn) }

@inline(never) func losePlainly() {
  for turn in 1... {
    lose(Item(), in: 0)
    rest(after: turn)
  }
}

/// The register is the one for `self`.
@inline(never) func loseByMethod() {
  for turn in 1... {
    Item().loseSelf(in: 1)
    restInPlace(after: turn)
  }
}

/// The loop overwrites this register too, but reads it first.
@inline(never) func useAfterRest() {
  for turn in 1... {
    let item = Item()
    lose(item, in: 2)
    rest(after: turn)
    lose(item, in: 2)
  }
}

/// Only the method that waits will read it.
@inline(never) func useInCallee() {
  for turn in 1... {
    Unmanaged.passRetained(Item())._withUnsafeGuaranteedRef {
      $0.loseSelf(in: 3)
      $0.use(after: turn)
    }
  }
}

func run(loop: UnsafeMutableRawPointer?) -> UnsafeMutableRawPointer? {
  [losePlainly, loseByMethod, useAfterRest, useInCallee][Int(bitPattern: loop)]()
  return nil
}

sem_init(waiting, 0, 0)
for loop in 0..<4 {
  var thread = pthread_t()
  pthread_create(&thread, nil, { run(loop: $0) }, UnsafeMutableRawPointer(bitPattern: loop))
  sem_wait(waiting)
  print(lastAddresses[loop])
}
print("ready")
fflush(nil)
_ = readLine()

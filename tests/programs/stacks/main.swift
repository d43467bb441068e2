// Known counts by stack, for the inline engine's samples and walks.
import Glibc

final class Node {}
final class Rare {}

touched = pinned(Node())

/// Each function changes one in its own way, so that the compiler cannot merge them.
nonisolated(unsafe) var turns = (0, 0, 0, 0)

@inline(never) func first() {
  touch()
  turns.0 += 1
}

@inline(never) func second() {
  touch()
  turns.1 &*= 3
}

@inline(never) func third() {
  touch()
  turns.2 ^= 5
}

@inline(never) func late() {
  touch()
  turns.3 &-= turns.0
}

/// In each period, `first` and `second` are called once, and `third` for the rest.
@inline(never) func loop(period: Int, calls: Int) {
  for call in 0..<calls {
    switch call % period {
    case 0: first()
    case 1: second()
    default: third()
    }
  }
}

@inline(never) func makeRare(keeping: Bool) {
  let rare = Rare()
  escape(rare)
  if keeping { _ = pinned(rare) }
}

@inline(never) func awaited() async {
  await Task.yield()
  with_corrupt_frames(touch)
  with_corrupt_contexts(touch)
}

let arguments = CommandLine.arguments
let numbers = arguments.compactMap { Int($0) }

pause("ready")
switch arguments[1] {
case "period":
  let threads = (0..<numbers[2]).map { _ in Thread { loop(period: numbers[0], calls: numbers[1]) } }
  for thread in threads { thread.join() }
  for _ in 0..<numbers[1] / 10 { late() }
case "rare":
  for round in 0..<numbers[0] {
    loop(period: 2, calls: numbers[1])
    makeRare(keeping: round == numbers[0] - 1)
  }
case "odd":
  let corrupt = Int32(numbers[0])
  let everywhere = {
    if corrupt != 0 { with_corrupt_frames(first) }
    in_coroutine(second, corrupt)
    in_signal_handler(third, corrupt)
  }
  everywhere()
  Thread(everywhere).join()
  in_small_thread(late, 1536, corrupt)
  await awaited()
default: fatalError("no such scenario")
}
say("done")

// Leaks in which no object is ever freed. Tests find the lines by the comments on them.
import Glibc

final class Job {
  var steps = 0
}

final class Queue {
  var jobs: [Job] = []

  @inline(never) func add(_ job: Job) {
    jobs.append(job)
  }

  @inline(never) func clear() {
    jobs.removeAll()
  }
}

final class Owner {
  let job: Job

  @inline(never) init(_ job: Job) {
    self.job = job
  }
}

nonisolated(unsafe) var context: UnsafeMutableRawPointer?
nonisolated(unsafe) var turns = 0
nonisolated(unsafe) let queue = Queue()

@inline(never) func make() -> Job {
  let job = Job()  // makes
  turns += 1
  return job
}

@inline(never) func register(_ job: Job) {
  context = Unmanaged.passRetained(job).toOpaque()  // passes
  turns += 2
}

@inline(never) func pin(_ job: Job) {
  _ = Unmanaged.passUnretained(job).retain()  // pins
  turns += 3
}

@inline(never) func work(on job: Job) {
  let held = Unmanaged.passRetained(job)
  escape(held)
  held.release()
  turns += 4
}

@inline(never) func run(_ scenario: String) {
  let job = make()
  switch scenario {
  case "queued":
    queue.add(job)
    register(job)
    work(on: job)
    queue.clear()
  case "owned":
    let owner = Owner(job)
    work(on: owner.job)
    pin(owner.job)
    escape(owner)
  case "twice":
    register(job)
    work(on: job)
    pin(job)
  default: fatalError("no scenario \(scenario)")
  }
  job.steps += 1
}

for _ in 0..<50 { run(CommandLine.arguments[1]) }

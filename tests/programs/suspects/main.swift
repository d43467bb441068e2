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

  @inline(never) func first() -> Job {
    jobs[0]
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

/// The getter's result is released on the line that leaks.
@inline(never) func fetch() {
  queue.add(make())
  work(on: queue.first())
  register(queue.first())
  work(on: queue.first())
  queue.clear()
}

@inline(never) func iterate() {
  let jobs = [make()]
  for job in jobs { work(on: job) }
  for job in jobs { register(job) }
}

for _ in 0..<50 {
  switch CommandLine.arguments[1] {
  case "fetched": fetch()
  case "iterated": iterate()
  case let scenario: run(scenario)
  }
}

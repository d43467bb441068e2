import Glibc

func say(_ line: String) {
  print(line)
  fflush(nil)
}

func address(_ object: AnyObject) -> UnsafeMutableRawPointer {
  Unmanaged.passUnretained(object).toOpaque()
}

func metadata(_ type: Any.Type) -> UnsafeRawPointer {
  unsafeBitCast(type, to: UnsafeRawPointer.self)
}

/// An object that is never released, so that only the test's own calls change its count.
func pinned(_ object: AnyObject) -> UnsafeMutableRawPointer {
  Unmanaged.passRetained(object).toOpaque()
}

@inline(never) @_optimize(none) func escape<T>(_ value: T) {}

/// With PAUSE set, waits for a line on standard input, so that a test can attach first.
func pause(_ message: String) {
  guard getenv("PAUSE") != nil else { return }
  say(message)
  var byte: UInt8 = 0
  while read(0, &byte, 1) == 1 && byte != UInt8(ascii: "\n") {}
}

final class Thread {
  private var handle = pthread_t()
  private let body: () -> Void

  init(_ body: @escaping () -> Void) {
    self.body = body
    pthread_create(
      &handle, nil,
      { thread in
        Unmanaged<Thread>.fromOpaque(thread!).takeRetainedValue().body()
        return nil
      }, pinned(self))
  }

  func join() {
    pthread_join(handle, nil)
  }
}

/// For each line of input, does the work once and prints the nanoseconds for each of its units.
func timeOnDemand(units: Int, _ work: () -> Void) {
  while readLine() != nil {
    say("\(ContinuousClock().measure(work) / .nanoseconds(units))")
  }
}

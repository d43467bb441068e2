// Built under two module names of one length, so that the libraries have the same layout.
final class Item {}
struct Value { var number = 0 }

@inline(never) @_optimize(none) func use<T>(_ value: T) {}

@_cdecl("make") public func make(_ count: Int32) {
  for _ in 0..<count {
    use(Item())
    use([Value](repeating: Value(), count: Int(count) % 3 + 1))
  }
}

final class Plugged {}

@_cdecl("plugin_run") public func run() {
  direct_pairs(pinned(Plugged()), 700)
}

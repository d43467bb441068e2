public final class Made<Tag> {}

@inline(never) public func make<Tag>(_ count: Int, of _: Tag.Type) -> [Made<Tag>] {
  (0..<count).map { _ in Made<Tag>() }
}

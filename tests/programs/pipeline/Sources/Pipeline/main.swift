final class Item {
  let weight: Int

  init(_ weight: Int) { self.weight = weight }
}

final class Order {
  let item: Item

  init(_ item: Item) { self.item = item }
}

@inline(never) func heavy(_ items: [Item]) -> [Item] {
  items.filter { $0.weight % 2 == 0 }  // filter
}

@inline(never) func items(of orders: [Order]) -> [Item] {
  orders.map { $0.item }  // map
}

let orders = (0..<1000).map { Order(Item($0)) }
var total = 0
for _ in 0..<20 {
  total += heavy(items(of: orders)).count  // both
}
print(total)

// A small shop that takes orders until it is stopped: something for `make demo` to trace.
import Glibc

final class Product {
  let name: String
  let cents: Int

  init(number: Int) {
    name = "Product number \(number) of the catalogue"
    cents = 100 + 37 * number % 900
  }
}

final class Customer {
  var orders: [Order] = []
}

final class Order {
  weak var customer: Customer?
  let products: [Product]

  init(customer: Customer, products: [Product]) {
    self.customer = customer
    self.products = products
  }
}

struct SoldOut: Error {
  let product: Product
}

final class Shop {
  let catalogue = (0..<40).map(Product.init)
  var sales: [String: Int] = [:]

  func sell(to customer: Customer, round: Int) throws {
    let basket = catalogue.filter { ($0.cents + round) % 5 == 0 }.sorted { $0.name < $1.name }
    if round % 7 == 0, let product = basket.first { throw SoldOut(product: product) }
    let order = Order(customer: customer, products: basket)
    order.customer?.orders = customer.orders.suffix(3) + [order]
    for product in order.products { sales[product.name, default: 0] += product.cents }
  }
}

let shop = Shop()
let customers = (0..<8).map { _ in Customer() }
for round in 0... {
  try? shop.sell(to: customers[round % customers.count], round: round)
  usleep(5000)
}

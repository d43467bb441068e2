// Encodes and decodes 200 Codable values, timed on demand.
import Foundation

struct Order: Codable {
  var number: Int
  var customer: String
  var tags: [String]
  var prices: [String: Double]
}

let orders = (0..<200).map {
  Order(
    number: $0, customer: "Customer number \($0) of many", tags: ["new", "priority \($0 % 3)"],
    prices: ["net": Double($0) * 1.5, "gross": Double($0) * 1.8])
}

pause("ready")
timeOnDemand(units: 20) {
  for _ in 0..<20 {
    let data = (try? JSONEncoder().encode(orders)) ?? Data()
    precondition((try? JSONDecoder().decode([Order].self, from: data))?.count == orders.count)
  }
}

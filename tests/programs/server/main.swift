// A threaded HTTP service on the loopback interface, timed on demand. Its clients are in the same
// process, and use no object, so all reference counting is the service's.
import Foundation

let connections = 4
let requestsPerTurn = 4000
let requestsPerConnection = 250

struct Item: Codable {
  var name: String
  var quantity: Int
  var price: Double
}

struct Basket: Codable {
  var customer: String
  var items: [Item]
}

struct Receipt: Codable {
  var customer: String
  var lines: [String]
  var total: Double
  var visits: Int
}

struct Request {
  var path: Substring
  var headers: [String: String] = [:]
  var body: Data

  init?(_ bytes: ArraySlice<UInt8>) {
    guard let blank = bytes.firstRange(of: [13, 10, 13, 10]) else { return nil }
    let lines = String(decoding: bytes[..<blank.lowerBound], as: UTF8.self).split(separator: "\r\n")
    path = lines[0].split(separator: " ")[1]
    body = Data(bytes[blank.upperBound...])
    for line in lines.dropFirst() {
      let parts = line.split(separator: ":", maxSplits: 1)
      headers[parts[0].lowercased()] = String(parts[1].drop { $0 == " " })
    }
    if body.count < Int(headers["content-length"] ?? "") ?? 0 { return nil }
  }
}

final class Sessions {
  private let lock = NSLock()
  private var visits: [String: Int] = [:]

  func visit(_ customer: String) -> Int {
    lock.withLock {
      visits[customer, default: 0] += 1
      return visits[customer]!
    }
  }
}

/// The rare type: there is one for each client, and requests do not touch it.
final class Connection {
  let socket: Int32

  init(_ socket: Int32) { self.socket = socket }
  deinit { close(socket) }
}

func respond(to request: Request, _ sessions: Sessions) throws -> [UInt8] {
  let basket = try JSONDecoder().decode(Basket.self, from: request.body)
  let receipt = Receipt(
    customer: basket.customer, lines: basket.items.map { "\($0.quantity) x \($0.name)" },
    total: basket.items.reduce(0) { $0 + Double($1.quantity) * $1.price },
    visits: sessions.visit(basket.customer))
  let body = try JSONEncoder().encode(receipt)
  let head = "HTTP/1.1 200 OK\r\nLocation: \(request.path)\r\nContent-Length: \(body.count)\r\n\r\n"
  return Array(head.utf8) + body
}

func serve(_ socket: Int32, _ sessions: Sessions) {
  var buffer = [UInt8](repeating: 0, count: 4096)
  var filled = 0
  while case let count = buffer.withUnsafeMutableBytes({
    read(socket, $0.baseAddress! + filled, $0.count - filled)
  }), count > 0 {
    filled += count
    guard let request = Request(buffer[..<filled]) else { continue }
    guard let response = try? respond(to: request, sessions) else { return }
    precondition(write(socket, response, response.count) == response.count)
    filled = 0
  }
}

func withAddress(
  _ address: inout sockaddr_in, _ call: (UnsafeMutablePointer<sockaddr>, inout socklen_t) -> Int32
) {
  var size = socklen_t(MemoryLayout<sockaddr_in>.size)
  withUnsafeMutablePointer(to: &address) {
    $0.withMemoryRebound(to: sockaddr.self, capacity: 1) { precondition(call($0, &size) == 0) }
  }
}

func makeSocket() -> Int32 { socket(AF_INET, Int32(SOCK_STREAM.rawValue), 0) }

/// Each reply is small, and comes in one piece.
func runClient(_ address: sockaddr_in, _ message: UnsafeBufferPointer<UInt8>) {
  var address = address
  withUnsafeTemporaryAllocation(byteCount: 1024, alignment: 1) { reply in
    for _ in 0..<requestsPerTurn / connections / requestsPerConnection {
      let client = makeSocket()
      withAddress(&address) { connect(client, $0, $1) }
      for _ in 0..<requestsPerConnection {
        precondition(write(client, message.baseAddress, message.count) == message.count)
        precondition(read(client, reply.baseAddress, reply.count) > 0)
      }
      close(client)
    }
  }
}

func main() throws {
  let listener = makeSocket()
  var address = sockaddr_in()
  address.sin_family = sa_family_t(AF_INET)
  address.sin_addr.s_addr = INADDR_LOOPBACK.bigEndian
  withAddress(&address) { bind(listener, $0, $1) }
  withAddress(&address) { getsockname(listener, $0, &$1) }
  precondition(listen(listener, 64) == 0)

  let sessions = Sessions()
  for _ in 0..<connections {
    _ = Thread {
      while true {
        let connection = Connection(accept(listener, nil, nil))
        serve(connection.socket, sessions)
        escape(connection)
      }
    }
  }

  let items = (1...4).map { Item(name: "Article number \($0) of many", quantity: $0, price: 2.5) }
  let body = try JSONEncoder().encode(Basket(customer: "A returning customer", items: items))
  let head = """
    POST /baskets/current/checkout HTTP/1.1\r\nHost: localhost\r\nAccept: application/json\r\n\
    Content-Type: application/json\r\nContent-Length: \(body.count)\r\n\r\n
    """
  let message = UnsafeMutableBufferPointer<UInt8>.allocate(capacity: head.utf8.count + body.count)
  _ = message.initialize(from: Array(head.utf8) + body)

  pause("ready")
  timeOnDemand(units: requestsPerTurn) { [address] in
    let clients = (0..<connections).map { _ in
      Thread { runClient(address, UnsafeBufferPointer(message)) }
    }
    for client in clients { client.join() }
  }
}

try main()

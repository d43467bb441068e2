// Ordinary use of Foundation, URLSession, Dispatch and threads, which leaks nothing.
#if WITH_FOUNDATION
  import Foundation
  import FoundationNetworking

  /// Answers every request on a loopback port of the kernel's choice.
  final class Server: @unchecked Sendable {
    let url: URL
    private let listener: DispatchSourceRead

    init() {
      let descriptor = socket(AF_INET, Int32(SOCK_STREAM.rawValue), 0)
      var address = sockaddr_in()
      var length = socklen_t(MemoryLayout<sockaddr_in>.size)
      address.sin_family = sa_family_t(AF_INET)
      address.sin_addr.s_addr = INADDR_LOOPBACK.bigEndian
      withUnsafeMutableBytes(of: &address) {
        let generic = $0.baseAddress!.assumingMemoryBound(to: sockaddr.self)
        precondition(bind(descriptor, generic, length) == 0 && listen(descriptor, 16) == 0)
        getsockname(descriptor, generic, &length)
      }
      url = URL(string: "http://127.0.0.1:\(address.sin_port.bigEndian)/items")!
      listener = DispatchSource.makeReadSource(fileDescriptor: descriptor)
      listener.setEventHandler { Server.answer(accept(descriptor, nil, nil)) }
      listener.resume()
    }

    private static func answer(_ connection: Int32) {
      Thread.detachNewThread {
        let file = FileHandle(fileDescriptor: connection, closeOnDealloc: true)
        _ = file.availableData
        let head = "HTTP/1.1 200 OK\r\nContent-Length: 12\r\nConnection: close\r\n\r\n"
        file.write(Data((head + #"{"id":[1,2]}"#).utf8))
      }
    }
  }

  final class Delegate: NSObject, URLSessionDataDelegate, @unchecked Sendable {
    let ended = DispatchSemaphore(value: 0)
    func urlSession(_ session: URLSession, didBecomeInvalidWithError error: Error?) {
      ended.signal()
    }
  }

  let server = Server()
  let cache = NSCache<NSString, NSData>()

  func useSessions() {
    let done = DispatchSemaphore(value: 0)
    URLSession.shared.dataTask(with: server.url) { data, _, _ in
      escape(try! JSONDecoder().decode([String: [Int]].self, from: data!))
      escape(try! JSONSerialization.jsonObject(with: data!))
      done.signal()
    }.resume()
    done.wait()
    Task {
      escape(try! await URLSession.shared.data(from: server.url))
      try! await Task.sleep(for: .milliseconds(1))
      done.signal()
    }
    done.wait()
    let delegate = Delegate()
    let session = URLSession(configuration: .ephemeral, delegate: delegate, delegateQueue: nil)
    session.dataTask(with: server.url).resume()
    session.finishTasksAndInvalidate()
    delegate.ended.wait()
  }

  func useDispatch() {
    let group = DispatchGroup()
    let concurrent = DispatchQueue(label: "app.concurrent", attributes: .concurrent)
    let done = DispatchSemaphore(value: 0)
    for index in 0..<20 {
      let object = pointing(to: group)
      concurrent.async(group: group, flags: index % 7 == 0 ? .barrier : []) { escape(object) }
    }
    group.enter()
    let timer = DispatchSource.makeTimerSource(queue: concurrent)
    timer.schedule(deadline: .now() + .milliseconds(1))
    timer.setEventHandler { timer.cancel() }
    timer.setCancelHandler { group.leave() }
    timer.resume()
    let owner = Linked()
    let item = DispatchWorkItem { owner.link = nil }
    owner.link = item
    group.enter()
    item.notify(queue: queue) { group.leave() }
    queue.asyncAfter(deadline: .now() + .milliseconds(1), execute: item)
    group.notify(queue: queue) {
      escape(group)
      done.signal()
    }
    DispatchQueue.concurrentPerform(iterations: 4) { escape([$0]) }
    let channel = DispatchIO(type: .stream, fileDescriptor: zeros, queue: queue) { _ in }
    channel.read(offset: 0, length: 1000, queue: queue) { ended, data, _ in
      escape(data)
      if ended { channel.close() }
    }
    done.wait()
  }

  let zeros = open("/dev/zero", O_RDONLY)

  func useFoundation(_ round: Int) {
    let operations = OperationQueue()
    for _ in 0..<4 { operations.addOperation { escape(UUID().uuidString) } }
    operations.waitUntilAllOperationsAreFinished()
    let center = NotificationCenter.default
    let token = center.addObserver(forName: .init("round"), object: nil, queue: nil) { escape($0) }
    center.post(name: .init("round"), object: nil)
    center.removeObserver(token)
    _ = Timer.scheduledTimer(withTimeInterval: 0, repeats: false) { escape($0) }
    RunLoop.current.run(until: Date(timeIntervalSinceNow: 0.001))
    let formatter = DateFormatter()
    formatter.dateFormat = "yyyy-MM-dd"
    escape(formatter.string(from: Date()))
    escape(try! NSRegularExpression(pattern: "a+").firstMatch(in: "caa", range: NSRange(0..<3)))
    cache.setObject(NSData(data: Data(count: 5000)), forKey: NSString(string: "\(round % 3)"))
    for _ in 0..<10 { escape(NSAttributedString(string: "round \(round)").length) }
    let ended = DispatchSemaphore(value: 0)
    Thread.detachNewThread {
      Thread.current.threadDictionary["round"] = round
      RunLoop.current.run(until: Date())
      ended.signal()
    }
    ended.wait()
  }

  func useProcesses() {
    let (process, pipe) = (Process(), Pipe())
    process.executableURL = URL(fileURLWithPath: "/bin/echo")
    process.standardOutput = pipe
    try! process.run()
    escape(pipe.fileHandleForReading.readDataToEndOfFile())
    process.waitUntilExit()
    escape(try! FileManager.default.contentsOfDirectory(atPath: "/"))
    escape(NumberFormatter().string(from: 1234))
    escape(Calendar.current.date(byAdding: .day, value: 1, to: Date())!.formatted())
  }

  func runHealthy(forever: Bool) {
    unsetenv("http_proxy")
    for round in 0..<(forever ? .max : 3) {
      useSessions()
      useDispatch()
      useFoundation(round)
      useProcesses()
      if forever && round == 0 {
        print("ready")
        fflush(nil)
      }
    }
  }
#endif

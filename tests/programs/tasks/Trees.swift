// Trees of tasks, from a text. A task is the calls that it makes (a, b, c), `!` if it is to cancel
// itself, and what it then does, with the tasks that it starts for that in brackets.

struct Plan {
  var calls = [Character]()
  var cancels = false
  var action: Character = " "
  var children = [Plan]()

  init(_ text: inout Substring) {
    while "abc".contains(text.first!) { calls.append(text.removeFirst()) }
    cancels = text.first == "!"
    text = text.dropFirst(cancels ? 1 : 0)
    action = text.removeFirst()
    guard text.first == "(" else { return }
    text.removeFirst()
    while text.first != ")" { children.append(Plan(&text)) }
    text.removeFirst()
  }
}

@inline(never) func a(_ plan: Plan, _ depth: Int) async {
  await follow(plan, depth)
  stay()
}

@inline(never) func b(_ plan: Plan, _ depth: Int) async {
  await follow(plan, depth)
  stay()
}

@inline(never) func c(_ plan: Plan, _ depth: Int) async {
  await follow(plan, depth)
  stay()
}

@inline(never) func bind(_ plan: Plan) async {
  async let child: Void = follow(plan, 0)
  await child
  stay()
}

@inline(never) func gather(_ plans: [Plan]) async {
  try? await withThrowingTaskGroup(of: Void.self) { group in
    for plan in plans { group.addTask { await follow(plan, 0) } }
    try await group.waitForAll()
  }
  stay()
}

@inline(never) func discard(_ plans: [Plan]) async {
  await withDiscardingTaskGroup { group in
    for plan in plans { group.addTask { await follow(plan, 0) } }
  }
  stay()
}

@inline(never) func hoard(_ plans: [Plan]) async {
  await withTaskGroup(of: Void.self) { group in
    for plan in plans { group.addTask { await follow(plan, 0) } }
    await park()
  }
  stay()
}

@inline(never) func follow(_ plan: Plan, _ depth: Int) async {
  let step = depth < plan.calls.count ? plan.calls[depth] : plan.action
  if step == plan.action && plan.cancels { withUnsafeCurrentTask { $0!.cancel() } }
  switch step {
  case "a": await a(plan, depth + 1)
  case "b": await b(plan, depth + 1)
  case "c": await c(plan, depth + 1)
  case "P": await park()
  case "L": await lose()
  case "S": await nap()
  case "X": await onCustomExecutor()
  case "A": await bind(plan.children[0])
  case "G": await gather(plan.children)
  case "D": await discard(plan.children)
  case "H": await hoard(plan.children)
  case "T": await join(Task.detached { await follow(plan.children[0], 0) })
  default: break
  }
  stay()
}

func startTrees(_ text: String) {
  onOwnThread {
    var rest = text[...]
    while !rest.isEmpty {
      let plan = Plan(&rest)
      Task.detached { await follow(plan, 0) }
    }
  }
}

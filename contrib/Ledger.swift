// The program of docs/tutorial.md.
final class Entry {
  let cents: Int

  init(cents: Int) { self.cents = cents }
}

final class Account {
  var entries: [Entry] = []
}

@inline(never) func post(_ entry: Entry, to account: Account) {
  var entries = account.entries
  entries.append(entry)
  account.entries = entries
}

@inline(never) func largest(in account: Account) -> Entry? {
  account.entries.max { $0.cents < $1.cents }
}

let account = Account()
for cents in 1...1000 {
  post(Entry(cents: cents), to: account)
}
print(largest(in: account)?.cents ?? 0)

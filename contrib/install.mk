# Installing, the Debian package and the static build. docs/install.md describes them.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/rcprobe
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
UNITDIR ?= $(PREFIX)/lib/systemd/system

# The last commit's time, so that two builds of it give the same files.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || stat -c %Y loader/base/version.h)
OBJECTS := $(SOURCES:%.c=$(BUILD)/plain/%.o) $(STUBS)
REFERENCE := $(BUILD)/reference
MANUAL := LICENSE README.md CONTRIBUTING.md contrib/Ledger.swift contrib/Store.swift \
	contrib/retains-by-name.bt $(shell find docs -type f | sort)
UNITS := $(notdir $(wildcard contrib/*.service))

.PHONY: reference commands-page install uninstall deb static

$(REFERENCE)/generate: $(patsubst %.c,$(BUILD)/plain/%.o,$(wildcard contrib/reference/*.c)) \
		$(filter-out %/cli/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(REFERENCE)/completion.%: contrib/reference/completion.% $(REFERENCE)/generate
	{ cat $< && $(EMULATOR) $(REFERENCE)/generate $*; } > $@

# The page of each command comes with it.
$(REFERENCE)/rcprobe.1: $(REFERENCE)/generate
	rm -f $(@D)/*.1
	set -e; date=$$(date -u -d @$(SOURCE_DATE_EPOCH) +%F); \
	for command in $$($(EMULATOR) $< commands); do \
		$(EMULATOR) $< man $$date $$command > $(@D)/rcprobe-$$command.1; \
	done; \
	$(EMULATOR) $< man $$date > $@

commands-page: $(REFERENCE)/generate
	$< markdown > docs/commands.md

reference: $(addprefix $(REFERENCE)/,rcprobe.1 completion.bash completion.zsh)
test-programs: reference

# What sudo built is left to its caller, or their next plain make would fail.
install: all reference
	@[ "$$(id -u)" != 0 ] || [ -z "$$SUDO_UID" ] || chown -R "$$SUDO_UID:$$SUDO_GID" $(BUILD)
	install -D $(BUILD)/rcprobe "$(DESTDIR)$(BINDIR)/rcprobe"
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man1" $(REFERENCE)/*.1
	install -D -m 644 $(REFERENCE)/completion.bash "$(DESTDIR)$(BASHDIR)/rcprobe"
	install -D -m 644 $(REFERENCE)/completion.zsh "$(DESTDIR)$(ZSHDIR)/_rcprobe"
	@set -e; for file in $(MANUAL); do install -D -m 644 $$file "$(DESTDIR)$(DOCDIR)/$$file"; done
	@set -e; for unit in $(UNITS); do \
		sed 's|/usr/bin/rcprobe|$(BINDIR)/rcprobe|; s|/usr/share/doc/rcprobe|$(DOCDIR)|' \
			contrib/$$unit | install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/$$unit"; \
	done

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/rcprobe" "$(DESTDIR)$(BASHDIR)/rcprobe" "$(DESTDIR)$(ZSHDIR)/_rcprobe" \
		"$(DESTDIR)$(MANDIR)/man1/rcprobe.1" "$(DESTDIR)$(MANDIR)/man1/"rcprobe-*.1 \
		$(UNITS:%="$(DESTDIR)$(UNITDIR)/%")
	@rm -f $(MANUAL:%="$(DESTDIR)$(DOCDIR)/%")
	[ ! -d "$(DESTDIR)$(DOCDIR)" ] || find "$(DESTDIR)$(DOCDIR)" -type d -empty -delete

deb: all reference
	@contrib/packages.sh check deb
	rm -rf $(BUILD)/debian $(BUILD)/rcprobe_*.deb
	$(MAKE) --no-print-directory install DESTDIR=$(BUILD)/debian/rcprobe PREFIX=/usr \
		ZSHDIR=/usr/share/zsh/vendor-completions UNITDIR=/lib/systemd/system
	SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) CC=$(CROSS)gcc dpkg-architecture -f $(CROSS:%-=-t %) -c contrib/debian/build.sh $(BUILD)

# The linker warns of each function that would load a library at run time: see static.c.
STATIC_FLAGS := -static-pie -s -Wl,--fatal-warnings,--gc-sections \
	-Wl,--wrap=getpwnam,--wrap=getpwuid,--wrap=initgroups,--wrap=setlocale

static: $(BUILD)/rcprobe-static
$(BUILD)/rcprobe-static: $(OBJECTS) $(BUILD)/plain/contrib/static.o
	@contrib/packages.sh check static
	$(CC) $(CFLAGS) $(LDFLAGS) $(STATIC_FLAGS) -o $@ $^ $(LDLIBS) -ltinfo -llzma -lbz2 -lzstd

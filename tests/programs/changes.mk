CHANGES := $(PROGRAMS)/changes
ITEMS := $(addprefix $(CHANGES)/lib,Alpha.so Omega.so Inner.so)
test-programs: $(CHANGES)/steps $(ITEMS)

$(CHANGES)/steps: tests/programs/changes/steps.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -o $@ $<

# This one has a runtime of its own, which is unloaded with it.
$(CHANGES)/libInner.so: SWIFT_FLAGS := -O -static-stdlib -Xlinker -Bsymbolic
$(ITEMS): $(CHANGES)/lib%.so: tests/programs/changes/Items.swift
	@mkdir -p $(@D)
	$(SWIFTC) -g -emit-library -module-name $* $(SWIFT_FLAGS) -o $@ $<

GOBJECT_ITEMS := $(addprefix $(CHANGES)/lib,Left.so Right.so)
test-programs: $(GOBJECT_ITEMS)
$(GOBJECT_ITEMS): $(CHANGES)/lib%.so: tests/programs/changes/gobject_items.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(GLIB_FLAGS) -O2 -fPIC -shared -DNAME='"$*"' -o $@ $< -lgobject-2.0

RUNTIMES := $(PROGRAMS)/runtimes
RUNTIME_PROGRAMS := $(addprefix $(RUNTIMES)/,gobject mini objc arc)
test-programs: $(RUNTIME_PROGRAMS) $(RUNTIMES)/objc-stripped $(RUNTIMES)/mixed
bench-programs: $(RUNTIME_PROGRAMS)

OBJC = $(CROSS)gcc $(IN_SYSROOT)
GLIB_FLAGS = -isystem $(SYSROOT)/usr/include/glib-2.0 -isystem $(SYSROOT)/usr/lib/$(ARCH)-linux-gnu/glib-2.0/include
# The library alone, which comes with unar, has no name without its version.
GNUSTEP_LIBS = $(firstword $(wildcard $(addprefix $(SYSROOT)/usr/lib,$(addsuffix /libgnustep-base.so.1.*,/ /*)))) -lobjc
GSTREAMER_LIBS := -l:libgstreamer-1.0.so.0 -lgobject-2.0 -lglib-2.0
lint: HOST_FLAGS += $(GLIB_FLAGS)

$(RUNTIMES)/%.o: tests/programs/runtimes/%.c $(wildcard tests/programs/runtimes/*.h)
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(GLIB_FLAGS) -O2 -g -fno-optimize-sibling-calls -fno-ipa-cp -fno-ipa-sra -c -o $@ $<

$(RUNTIMES)/%.o: tests/programs/runtimes/%.m $(wildcard tests/programs/runtimes/*.h)
	@mkdir -p $(@D)
	$(OBJC) -std=gnu11 -fconstant-string-class=NSConstantString -Wall -Werror -O2 -g -fno-optimize-sibling-calls -c -o $@ $<

# Other builds of the stand-in, for LD_LIBRARY_PATH.
ARC_BUILDS := $(patsubst %,$(RUNTIMES)/arc-%/libarc.so,debug gcc no-swaps $(if $(filter aarch64,$(ARCH)),exclusive lse))
test-programs: $(ARC_BUILDS)
$(ARC_BUILDS:/libarc.so=): %: %/libarc.so ;
CLANG = $(BPF_CC) --target=$(ARCH)-linux-gnu $(SYSROOT:%=--sysroot=%)
ARC_CC = $(CLANG) -O2
$(RUNTIMES)/arc-debug/libarc.so: ARC_CC = $(CLANG) -O0
$(RUNTIMES)/arc-gcc/libarc.so: ARC_CC = $(CC) -O2 $(if $(filter aarch64,$(ARCH)),-mbranch-protection=standard,-fcf-protection)
$(RUNTIMES)/arc-exclusive/libarc.so: ARC_CC += -mno-outline-atomics
$(RUNTIMES)/arc-lse/libarc.so: ARC_CC += -march=armv8.1-a
$(RUNTIMES)/arc-no-swaps/libarc.so: ARC_CC += -DWITHOUT_SWAPS

$(RUNTIMES)/libarc.so $(ARC_BUILDS): tests/programs/runtimes/arc_runtime.c tests/programs/runtimes/arc_runtime.h
	@mkdir -p $(@D)
	$(ARC_CC) $(HOST_FLAGS) -fPIC -shared -s -Wl,-soname,libarc.so -o $@ $<

$(RUNTIMES)/gobject: LIBS = -lgobject-2.0 -lglib-2.0
$(RUNTIMES)/gobject: $(RUNTIMES)/gobjects.o
$(RUNTIMES)/mini: LIBS = $(GSTREAMER_LIBS)
$(RUNTIMES)/mini: $(RUNTIMES)/mini_objects.o
$(RUNTIMES)/objc: LIBS = $(GNUSTEP_LIBS)
$(RUNTIMES)/objc: $(RUNTIMES)/objects.o $(RUNTIMES)/graph.o
$(RUNTIMES)/arc: LIBS = -Wl,-rpath,$(abspath $(RUNTIMES))
$(RUNTIMES)/arc: $(RUNTIMES)/arc_objects.o $(RUNTIMES)/libarc.so
$(RUNTIMES)/mixed: LIBS = $(GSTREAMER_LIBS) $(GNUSTEP_LIBS) -Wl,--no-as-needed $(abspath $(PROGRAMS)/libPlugin.so)
$(RUNTIMES)/mixed: $(addprefix $(RUNTIMES)/,gobjects.o mini_objects.o objects.o graph.o) | $(PROGRAMS)/libPlugin.so

$(RUNTIME_PROGRAMS) $(RUNTIMES)/mixed: $(RUNTIMES)/main.o
	$(CC) -rdynamic -o $@ $^ $(LIBS)

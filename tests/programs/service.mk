# A service that grows, and a reader of HPROF that is not ours.

VISUALVM_HEAP := /usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar

test-programs: $(PROGRAMS)/service
format-programs: $(PROGRAMS)/read-hprof.jar

$(PROGRAMS)/service: tests/programs/service/main.swift tests/programs/Support.swift
	@mkdir -p $(@D)
	$(SWIFTC) -O -g -wmo -module-name App -o $@ $^

$(PROGRAMS)/read-hprof.jar: tests/programs/service/ReadHprof.java
	@mkdir -p $(@D)/hprof
	javac -nowarn -proc:none -cp $(VISUALVM_HEAP) -d $(@D)/hprof $<
	jar cf $@ -C $(@D)/hprof .

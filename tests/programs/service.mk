# A service that grows, and a reader of HPROF that is not ours.

VISUALVM_HEAP := /usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar

test-programs: $(PROGRAMS)/service $(PROGRAMS)/hprof/ReadHprof.class

$(PROGRAMS)/service: tests/programs/service/main.swift tests/programs/Support.swift
	@mkdir -p $(@D)
	$(SWIFTC) -O -g -wmo -module-name App -o $@ $^

$(PROGRAMS)/hprof/ReadHprof.class: tests/programs/service/ReadHprof.java
	@mkdir -p $(@D)
	cp $(VISUALVM_HEAP) $(@D)/heap.jar
	javac -nowarn -proc:none -cp $(@D)/heap.jar -d $(@D) $<

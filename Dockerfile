# rcprobe alone, with no shell. Run `make static` first. See docs/containers.md.
FROM scratch
COPY build/rcprobe-static /usr/local/bin/rcprobe
COPY LICENSE /usr/local/share/doc/rcprobe/LICENSE
ENV PATH=/usr/local/bin
ENTRYPOINT ["/usr/local/bin/rcprobe"]
CMD ["--help"]

# Any Debian 12 image, for x86-64 or arm64.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
# Four compilers fit in 8 GiB.
ARG JOBS=4
# If it is set, the package that `make deb` left in build/packages is used as it is.
ARG PREBUILT=
WORKDIR /src
COPY scripts/install-packages scripts/install-toolchain scripts/
RUN [ -n "$PREBUILT" ] || scripts/install-toolchain
COPY cmake/*.debian cmake/
RUN [ -n "$PREBUILT" ] || scripts/install-packages make $(cat cmake/*.debian)
COPY . .
RUN [ -n "$PREBUILT" ] || make deb JOBS="$JOBS"

FROM ${BASE}
COPY --from=build /src/build/packages/podemu_*.deb /tmp/podemu.deb
# Installing sshd makes host keys, which must not stay in the image.
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      /tmp/podemu.deb openssh-client openssh-server \
 && apt-get clean \
 && rm -rf /etc/ssh/ssh_host_* /var/lib/apt/lists/* /tmp/podemu.deb \
 && useradd --uid 1000 --home-dir /state podemu \
 && install -d -o podemu -g podemu -m 700 /state /keys
COPY docker/ssh_config docker/sshd_config /etc/ssh/
COPY docker/hosts docker/train.yaml /etc/podemu/
COPY docker/start-chip-host docker/start-controller /usr/local/bin/
# The checkout's files may be private to its owner.
RUN chmod -R a+rX /etc/ssh /etc/podemu /usr/local/bin
USER podemu
ENV PODEMU_HOME=/state
WORKDIR /state
CMD ["podemu", "run", "transformer"]

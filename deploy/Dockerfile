# From the root of a checkout: docker build -f deploy/Dockerfile -t barge .

FROM --platform=$BUILDPLATFORM golang:1.27 AS build
ARG TARGETOS TARGETARCH
WORKDIR /src
# The context includes .git, from which Go takes what `barge version` prints.
RUN --mount=type=bind,target=/src \
    --mount=type=cache,target=/go/pkg/mod \
    --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOWORK=off GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags='-s -w' -o /image/usr/local/bin/barge ./cmd/barge
RUN install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt && \
    install -d -m 1777 /image/tmp && \
    install -d -o 65532 -g 65532 /image/data

# Compose's NATS server, which writes the accounts of Barge's keys as it starts.
FROM nats:2.15-alpine AS nats
COPY --from=build /image/usr/local/bin/barge /usr/local/bin/barge
COPY deploy/nats/server.conf /etc/nats/server.conf
RUN install -d -o 65532 -g 65532 /data && ln -s /data/barge-accounts.conf /etc/nats/barge-accounts.conf
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["sh", "-c", "barge nats-config --config /etc/barge/barge.yaml >barge-accounts.conf && exec nats-server --config /etc/nats/server.conf --addr 0.0.0.0"]

FROM scratch AS barge
COPY --from=build /image/ /
USER 65532:65532
# The default data directory and the state of `barge run` are both on the volume,
# whatever the command.
ENV HOME=/data PATH=/usr/local/bin
WORKDIR /data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=6s --start-period=30s CMD ["barge", "health"]
ENTRYPOINT ["barge"]
CMD ["serve", "--listen", ":8080"]

FROM rust:1.95-slim-bookworm AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libssl-dev pkg-config
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin divvy

FROM debian:bookworm-slim
# The root certificates are for bridges.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 700 -o 10001 -g 10001 /var/lib/divvy
COPY --from=build /src/target/release/divvy /usr/bin/divvy
COPY packaging/container/divvy.toml /etc/divvy/divvy.toml

# A number, since Kubernetes cannot tell from a name that the user is not root.
USER 10001:10001
# The only place that divvy writes to.
VOLUME ["/var/lib/divvy"]
EXPOSE 1883
HEALTHCHECK --start-period=15m CMD ["/usr/bin/divvy", "health"]
ENTRYPOINT ["/usr/bin/divvy"]
CMD ["serve", "--config", "/etc/divvy/divvy.toml"]

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# The caches outlive the build but are not part of the image, so the binary is copied out.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked && cp target/release/seckill /usr/local/bin/

FROM debian:bookworm-slim
# curl is for health checks.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin seckill
COPY --from=build /usr/local/bin/seckill /usr/local/bin/
USER 10001
ENV SECKILL_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["seckill"]
CMD ["serve"]

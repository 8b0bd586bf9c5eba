# From the top of the repository: docker build -f deploy/Dockerfile -t leveret:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin leveret

FROM debian:bookworm-slim
# The addresses are in a file because variables would win over a file that is mounted in its place.
RUN useradd --uid 10001 --user-group --no-create-home leveret \
 && install -d -o leveret -g leveret -m 0700 /var/lib/leveret \
 && mkdir /etc/leveret \
 && printf '%s-addr = "0.0.0.0:%s"\n' grpc 50051 amqp 5672 http 15672 > /etc/leveret/leveret.toml
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/leveret /usr/local/bin/
ENV LEVERET_CONFIG=/etc/leveret/leveret.toml
USER 10001:10001
# The data folder is ./data, inside the volume.
WORKDIR /var/lib/leveret
VOLUME /var/lib/leveret
EXPOSE 50051 5672 15672
ENTRYPOINT ["leveret"]
CMD ["serve"]

# From the repository's root: docker build -f deploy/Dockerfile -t carteiro:0.2.0 .
# This image has the C compiler, make and perl that OpenSSL's build needs. Keep both stages on one Debian release.
FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package carteiro-cli && cp target/release/carteiro /carteiro

# glibc and the public roots, with no shell or package manager.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /carteiro /usr/local/bin/carteiro
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
ENV CARTEIRO_LISTEN=0.0.0.0:8080 CARTEIRO_OPS_LISTEN=0.0.0.0:9464
EXPOSE 8080 9464
ENTRYPOINT ["/usr/local/bin/carteiro"]
CMD ["serve"]

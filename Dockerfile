# docker build -t loader .
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN make dist PLATFORMS=linux/$TARGETARCH && mkdir /out && tar -xzf dist/*.tar.gz -C /out --strip-components 1

# The binary is static and embeds the time zone database.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/LICENSE /out/NOTICE /out/licenses /licenses/
COPY --from=build /out/loader /loader
USER 65532:65532
ENTRYPOINT ["/loader"]
CMD ["--help"]

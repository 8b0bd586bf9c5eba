//! Generates the gRPC code from `proto/`, with no need for `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

const FILES: [&str; 6] = [
    "leveret/v1/access.proto",
    "leveret/v1/admin.proto",
    "leveret/v1/broker.proto",
    "leveret/v1/jobs.proto",
    "leveret/v1/schedules.proto",
    "leveret/v1/topology.proto",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let descriptors = protox::compile(FILES, ["proto"])?;
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;

    tonic_prost_build::configure()
        .build_server(false)
        .bytes(".")
        .btree_map(".")
        .boxed(".leveret.v1.Message.properties")
        .boxed(".leveret.v1.Message.job")
        .compile_fds(descriptors.clone())?;

    // The server is generated apart, because it has types of its own for the busiest messages.
    let server = out.join("server");
    fs::create_dir_all(&server)?;
    tonic_prost_build::configure()
        .build_client(false)
        .out_dir(server)
        .extern_path(".leveret.v1", "crate::api")
        .extern_path(".leveret.v1.PublishRequest", "crate::grpc::wire::request::PublishRequest")
        .extern_path(".leveret.v1.ImportRequest", "crate::grpc::wire::request::ImportRequest")
        .extern_path(".leveret.v1.ConsumeRequest", "crate::grpc::wire::request::ConsumeRequest")
        .extern_path(".leveret.v1.SettleRequest", "crate::grpc::wire::request::SettleRequest")
        .extern_path(".leveret.v1.ConsumeResponse", "crate::grpc::wire::response::ConsumeResponse")
        .extern_path(".leveret.v1.PullResponse", "crate::grpc::wire::response::PullResponse")
        .codec_path("crate::grpc::wire::codec::Codec")
        .compile_fds(descriptors)?;
    Ok(())
}

//! The command line. `docs/cli.md` is its manual.

mod backup;
mod binding;
mod consume;
mod definitions;
mod exchange;
mod exit;
mod folder;
mod import;
mod job;
mod message;
mod output;
mod pages;
mod password;
mod permission;
mod policy;
mod publish;
mod queue;
mod schedule;
mod stop;
mod units;
mod user;
mod value;
mod vhost;
mod work;

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use output::Output;

use crate::{
    bench,
    client::{self, Client, DEFAULT_URL, Target, URL_VARIABLE},
    server,
};

/// A durable queue server, and the commands that talk to it
#[derive(Parser)]
#[command(name = "leveret", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The server and the virtual host, as http[s]://[user[:password]@]host:port[/vhost]
    #[arg(long, global = true, help_heading = "Client options", default_value = DEFAULT_URL)]
    #[arg(env = URL_VARIABLE, hide_env_values = true)]
    url: String,
    /// Print JSON, for scripts
    #[arg(long, global = true, help_heading = "Client options")]
    json: bool,
    #[command(flatten)]
    options: client::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(Box<server::ServeArgs>),
    #[command(flatten)]
    Remote(Remote),
    /// Move the waiting messages of RabbitMQ, or any AMQP 0-9-1 server, into this one
    ///
    /// They go to the queues of the same names, in the virtual host of the same name unless --url
    /// names another. Each is acked there only once it is on disk here.
    Import(import::ImportArgs),
    /// Verify a data folder that no server is using, or repair it
    Check(folder::CheckArgs),
    /// Make a data folder of a backup
    Restore(folder::RestoreArgs),
    /// Measure the rate and latency of a running server, over gRPC or an amqp:// URL
    Bench(bench::BenchArgs),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// The commands that need one connection to a running server.
#[derive(Subcommand)]
enum Remote {
    /// Publish an argument, a file, or each line of standard input
    ///
    /// With neither a body nor a file, each line of standard input is a message.
    Publish(Box<publish::PublishArgs>),
    /// Print a queue's messages, one a line, and ack each once it is written
    Consume(consume::ConsumeArgs),
    /// Run a command for each of a queue's jobs
    ///
    /// The body is on its standard input, and the job's details are in LEVERET_JOB_* variables.
    /// Exit status 0 acks the job. Any other fails it, with the end of standard error as the reason.
    Work(work::WorkArgs),
    /// Declare, look at, change and delete queues
    #[command(subcommand)]
    Queue(Box<queue::QueueCommand>),
    /// Look at, wait for, cancel and retry jobs
    #[command(subcommand)]
    Job(job::JobCommand),
    /// Publish messages by the clock
    #[command(subcommand)]
    Schedule(schedule::ScheduleCommand),
    /// Declare, look at and delete exchanges
    #[command(subcommand)]
    Exchange(exchange::ExchangeCommand),
    /// Route messages from an exchange to a queue or another exchange
    Bind(binding::BindingArgs),
    /// Remove a binding
    Unbind(binding::BindingArgs),
    /// Look at bindings
    #[command(subcommand)]
    Binding(binding::BindingCommand),
    /// Give settings to every queue or exchange whose name matches a pattern
    #[command(subcommand)]
    Policy(policy::PolicyCommand),
    /// Declare, list and delete virtual hosts
    #[command(subcommand)]
    Vhost(vhost::VhostCommand),
    /// Add, list, change and delete users
    #[command(subcommand)]
    User(user::UserCommand),
    /// Set, list and delete what users may do in virtual hosts
    #[command(subcommand)]
    Permission(permission::PermissionCommand),
    /// Import and export users, topology, policies and schedules, in RabbitMQ's JSON format
    #[command(subcommand)]
    Definitions(definitions::DefinitionsCommand),
    /// Take a consistent copy of a running server
    Backup(backup::BackupArgs),
}

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let cli = server::config::with_settings(Cli::command(), std::env::args_os().collect())
        .map(Cli::parse_from);
    let logs_json =
        matches!(&cli, Ok(Cli { command: Command::Serve(args), .. }) if args.log.is_json());
    match cli.and_then(Cli::run) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever read the output, such as `head`, has had enough.
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) if logs_json => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
        Err(error) => {
            output::notice("error", &format!("{error:#}"));
            exit::status_of(&error)
        }
    }
}

impl Cli {
    fn run(self) -> Result<()> {
        let output = Output { json: self.json };
        match self.command {
            Command::Serve(args) => server::serve(*args),
            Command::Import(args) => args.run(&self.url, self.options, output),
            Command::Check(args) => args.run(output),
            Command::Restore(args) => args.run(output),
            Command::Bench(args) => {
                let report = if self.url.starts_with("amqp") {
                    bench::run_amqp(&args, &self.url, password::given()?)?
                } else {
                    bench::run(&args, password::target(&self.url, self.options)?)?
                };
                output.report(&report, &report)
            }
            Command::Remote(command) => {
                let target = password::target(&self.url, self.options)?;
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
                let result = runtime.block_on(command.run(&target, output));
                // Dropping it would wait for a write to a pipe that nobody reads.
                runtime.shutdown_background();
                result
            }
            Command::Completions { shell } => {
                // The generator panics if a write fails, so it writes to memory.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "leveret", &mut script);
                output::print(&String::from_utf8_lossy(&script))
            }
        }
    }
}

impl Remote {
    async fn run(self, target: &Target, output: Output) -> Result<()> {
        let client = &connect(target).await?;
        match self {
            Self::Publish(args) => args.run(client, output).await,
            Self::Consume(args) => args.run(client, output).await,
            Self::Work(args) => args.run(client).await,
            Self::Queue(command) => command.run(client, output).await,
            Self::Job(command) => command.run(client, output).await,
            Self::Schedule(command) => command.run(client, output).await,
            Self::Exchange(command) => command.run(client, output).await,
            Self::Bind(args) => args.bind(client, output).await,
            Self::Unbind(args) => args.unbind(client, output).await,
            Self::Binding(command) => command.run(client, output).await,
            Self::Backup(args) => args.run(client, output).await,
            Self::Definitions(command) => command.run(client, output).await,
            Self::User(command) => command.run(client, output).await,
            Self::Permission(command) => command.run(client, output).await,
            Self::Policy(command) => command.run(client, output).await,
            Self::Vhost(command) => command.run(client, output).await,
        }
    }
}

/// Tries for a second, because a script may have started the server on the line before.
async fn connect(target: &Target) -> Result<Client> {
    let deadline = Instant::now() + Duration::from_secs(1);
    loop {
        match Client::connect_to(target).await {
            Err(client::Error::Unreachable { .. }) if Instant::now() < deadline => {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            connected => return Ok(connected?),
        }
    }
}

/// Waits for a generated call, and turns its status into an error that reads as a sentence.
async fn answer<T>(call: impl Future<Output = tonic::Result<tonic::Response<T>>>) -> Result<T> {
    Ok(call.await.map_err(client::Error::from)?.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_do_not_contradict_each_other() {
        Cli::command().debug_assert();
    }
}

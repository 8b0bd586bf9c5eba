//! Sends each method that is off the hot path to where it is handled.

use amq_protocol::protocol::{
    AMQPClass as Class, access,
    basic::{self, AMQPMethod as Basic},
    channel::{self, AMQPMethod as Channel},
    confirm,
    connection::{self, AMQPMethod as Control},
    exchange::AMQPMethod as Exchange,
    queue::AMQPMethod as Queue,
    tx::AMQPMethod as Tx,
};

use super::{Connection, Ending, channel::not_open, gather::Step};
use crate::amqp::{
    fault::{Code, Fault},
    wire::Command,
};

impl Connection {
    pub(super) async fn obey(&mut self, number: u16, command: Command) -> Result<(), Ending> {
        let id = command.id;
        let is_closing = self.channels.get(&number).map(|channel| channel.is_closing);
        let result = match (number, is_closing, &command.method) {
            (0, _, Class::Connection(Control::Close(_))) => return Err(Ending::Closed),
            // Passwords do not expire, so there is nothing to update.
            (0, _, Class::Connection(Control::UpdateSecret(_))) => {
                self.reply(0, connection::UpdateSecretOk {})
            }
            (0, ..) => {
                Err(Code::ChannelError.because("unexpected method in connection state running"))
            }
            (_, None, Class::Channel(Channel::Open(_))) => self.open_channel(number),
            // Both sides closed at once, and the client's close came first.
            (_, None, Class::Channel(Channel::CloseOk(_))) => Ok(()),
            (_, None, _) => Err(not_open()),
            (_, Some(true), Class::Channel(Channel::CloseOk(_))) => {
                self.channels.remove(&number);
                Ok(())
            }
            (_, Some(_), Class::Channel(Channel::Close(_))) => self.close_channel(number).await,
            (_, Some(true), _) => Ok(()),
            (_, Some(false), Class::Tx(Tx::Commit(_))) => {
                let committed = Box::pin(self.commit(number)).await;
                if self.blocked_until.is_some() {
                    self.step = Some(Step::Command(number, command));
                }
                committed
            }
            // Boxed, so that an idle connection does not keep the room that these need.
            (_, Some(false), _) => Box::pin(self.obey_on_channel(number, command)).await,
        };
        if let Err(fault) = result {
            return self.fail(number, fault.during(id)).await;
        }
        self.report(number);
        Ok(())
    }

    async fn obey_on_channel(&mut self, number: u16, command: Command) -> Result<(), Fault> {
        let table = command.table;
        match command.method {
            Class::Channel(Channel::Open(_)) => {
                Err(Code::ChannelError.because("second 'channel.open' seen"))
            }
            Class::Channel(Channel::Flow(channel::Flow { active: true })) => {
                self.reply(number, channel::FlowOk { active: true })
            }
            Class::Channel(Channel::Flow(_)) => Err(Code::NotImplemented.because("active=false")),
            Class::Access(access::AMQPMethod::Request(_)) => {
                self.reply(number, access::RequestOk {})
            }
            Class::Exchange(Exchange::Declare(it)) => {
                self.declare_exchange(number, it, table).await
            }
            Class::Exchange(Exchange::Delete(it)) => self.delete_exchange(number, it).await,
            Class::Exchange(Exchange::Bind(it)) => self.bind_exchange(number, it, table).await,
            Class::Exchange(Exchange::Unbind(it)) => self.unbind_exchange(number, it, table).await,
            Class::Queue(Queue::Declare(it)) => self.declare_queue(number, it, table).await,
            Class::Queue(Queue::Bind(it)) => self.bind_queue(number, it, table).await,
            Class::Queue(Queue::Unbind(it)) => self.unbind_queue(number, it, table).await,
            Class::Queue(Queue::Purge(it)) => self.purge_queue(number, it).await,
            Class::Queue(Queue::Delete(it)) => self.delete_queue(number, it).await,
            Class::Basic(Basic::Qos(it)) => self.qos(number, it),
            Class::Basic(Basic::Consume(it)) => self.consume(number, it, table).await,
            Class::Basic(Basic::Cancel(it)) => self.cancel(number, it).await,
            Class::Basic(Basic::Get(it)) => self.get(number, it).await,
            Class::Basic(Basic::Recover(it)) => {
                self.recover(number, it.requeue).await?;
                self.reply(number, basic::RecoverOk {})
            }
            Class::Basic(Basic::RecoverAsync(it)) => self.recover(number, it.requeue).await,
            Class::Tx(Tx::Select(_)) => self.select_transactions(number),
            Class::Tx(Tx::Rollback(_)) => self.rollback(number),
            Class::Confirm(confirm::AMQPMethod::Select(it)) => self.select_confirms(number, it),
            _ => Err(Code::CommandInvalid.because("unimplemented method")),
        }
    }
}

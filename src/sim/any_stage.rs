//! A stage of any type. The client and the servers, which every request meets, have variants of
//! their own.
//!
//! Calling the client and the server directly lets the compiler merge them into the event loop,
//! which is much faster than calling them through the trait.

use std::ops::{Deref, DerefMut};

use super::stages::{Client, FifoServer, Replica};
use super::{Action, AttemptId, Call, Context, Response, Stage, Ticket};

#[repr(u8)]
pub(super) enum AnyStage<'a> {
    Other(Box<dyn Stage + 'a>),
    Client(Box<Client<'a>>),
    Replica(Box<Replica<'a>>),
    Fifo(Box<FifoServer<'a>>),
}

macro_rules! with_stage {
    ($any:expr, $stage:ident => $body:expr) => {
        match $any {
            AnyStage::Other($stage) => $body,
            AnyStage::Client($stage) => $body,
            AnyStage::Replica($stage) => $body,
            AnyStage::Fifo($stage) => $body,
        }
    };
}

impl<'a> AnyStage<'a> {
    #[inline(always)]
    pub fn client(&mut self) -> &mut Client<'a> {
        match self {
            Self::Client(client) => client,
            _ => unreachable!("only a client sends attempts"),
        }
    }

    #[inline(always)]
    pub fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        with_stage!(self, stage => stage.on_request(call, context))
    }

    #[inline(always)]
    pub fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        context: &mut Context,
    ) -> Option<Response> {
        match self {
            Self::Replica(replica) => replica.on_response(ticket, response, context),
            _ => (**self).on_response(ticket, response, context),
        }
    }

    #[inline(always)]
    pub fn on_timer(&mut self, id: AttemptId, tag: u32, context: &mut Context) {
        match self {
            Self::Replica(replica) => replica.on_timer(id, tag, context),
            _ => (**self).on_timer(id, tag, context),
        }
    }
}

impl<'a> Deref for AnyStage<'a> {
    type Target = dyn Stage + 'a;

    fn deref(&self) -> &Self::Target {
        with_stage!(self, stage => &**stage)
    }
}

impl DerefMut for AnyStage<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        with_stage!(self, stage => &mut **stage)
    }
}

//! A stage of any type. The client and the servers, which every request meets, have variants of
//! their own.
//!
//! Calling the client and the server directly lets the compiler merge them into the event loop,
//! which is much faster than calling them through the trait.

use std::ops::{Deref, DerefMut};

use super::Stage;
use super::stages::{Client, FifoServer, Replica};

#[repr(u8)]
pub(super) enum AnyStage<'a> {
    Other(Box<dyn Stage + 'a>),
    Client(Client<'a>),
    Replica(Replica<'a>),
    Fifo(FifoServer<'a>),
}

impl<'a> AnyStage<'a> {
    /// Stays out of line, because a test for the commonest case is quicker than a jump through a
    /// table.
    #[cold]
    #[inline(never)]
    fn as_stage(&mut self) -> &mut (dyn Stage + 'a) {
        match self {
            Self::Other(stage) => &mut **stage,
            Self::Client(client) => client,
            Self::Replica(replica) => replica,
            Self::Fifo(server) => server,
        }
    }

    #[inline]
    pub fn client(&mut self) -> &mut Client<'a> {
        match self {
            Self::Client(client) => client,
            _ => unreachable!("only a client sends attempts"),
        }
    }

    #[inline]
    pub fn replica(&mut self) -> &mut Replica<'a> {
        match self {
            Self::Replica(replica) => replica,
            _ => unreachable!("only a replica has jobs"),
        }
    }
}

impl<'a> Deref for AnyStage<'a> {
    type Target = dyn Stage + 'a;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Other(stage) => &**stage,
            Self::Client(client) => client,
            Self::Replica(replica) => replica,
            Self::Fifo(server) => server,
        }
    }
}

impl DerefMut for AnyStage<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::Other(stage) => &mut **stage,
            any => any.as_stage(),
        }
    }
}

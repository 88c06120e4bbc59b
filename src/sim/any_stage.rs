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
        with_stage!(self, stage => &**stage)
    }
}

impl DerefMut for AnyStage<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        // A test for the commonest case is quicker than a jump through a table.
        if let Self::Other(stage) = self {
            return &mut **stage;
        }
        std::hint::cold_path();
        with_stage!(self, stage => &mut **stage)
    }
}

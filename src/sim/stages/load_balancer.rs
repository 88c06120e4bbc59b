//! The stage in front of a service's replicas.

use crate::sim::balancer::Balancer;
use crate::sim::place::StageId;
use crate::sim::{Action, Call, Context, Response, Stage, Ticket};

pub struct LoadBalancer {
    pub balancer: Balancer,
    /// The first stage of each replica.
    pub replicas: Vec<StageId>,
}

impl Stage for LoadBalancer {
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        let balancer = &mut self.balancer;
        let replica = balancer.choose(call);
        balancer.last = replica;
        if balancer.add_call(replica) {
            context.await_response(call.id, replica as u32, 0);
        }
        Action::SendTo(self.replicas[replica] as usize)
    }

    fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        _: &mut Context,
    ) -> Option<Response> {
        self.balancer.remove_call(ticket.key as usize);
        Some(response)
    }
}

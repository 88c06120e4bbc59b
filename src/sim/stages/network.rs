//! The network between a caller and a service, which takes half of the round trip each way.

use crate::sim::{Action, Call, Context, Response, Stage, Ticket};
use crate::units::Nanos;

pub struct Network {
    pub round_trip: Nanos,
}

impl Stage for Network {
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        context.await_response(call.id, 0, 0);
        Action::Delay(Nanos(self.round_trip.0.div_ceil(2)))
    }

    fn on_response(&mut self, _: &Ticket, response: Response, _: &mut Context) -> Option<Response> {
        Some(Response {
            at: response.at + Nanos(self.round_trip.0 / 2),
            ..response
        })
    }
}

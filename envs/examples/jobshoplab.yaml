compiler:
  spec_repository:
    dir: shop/ft06

env:
  middleware: EventBasedBinaryActionMiddleware
  action_factory: BinaryJobActionFactory
  observation_factory: BinaryActionObservationFactory
  reward_factory: BinaryActionJsspReward
  max_time_fct: 2
  max_action_fct: 6

middleware:
  event_based_binary_action_middleware:
    truncation_active: true
    truncation_joker: 5

reward_factory:
  binary_action_jssp_reward:
    sparse_bias: 1
    dense_bias: 0.001
    truncation_bias: -1

version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    # Publish and PublishStream share their types on purpose.
    - RPC_REQUEST_RESPONSE_UNIQUE
  ignore_only:
    RPC_REQUEST_STANDARD_NAME: [proto/leveret/v1/broker.proto]
    RPC_RESPONSE_STANDARD_NAME: [proto/leveret/v1/broker.proto]
    # The services are named for what they are: Broker and Topology.
    SERVICE_SUFFIX: [proto/leveret/v1]

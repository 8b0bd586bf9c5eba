version: v2
clean: true
plugins:
  - local: node_modules/.bin/protoc-gen-ts_proto
    out: src/gen
    strategy: all
    opt:
      - env=node
      - esModuleInterop=true
      - importSuffix=.js
      - outputServices=grpc-js
      - outputIndex=true
      - outputJsonMethods=false
      - removeEnumPrefix=true
      - useExactTypes=false
      - annotateFilesWithVersion=false
      # These carry any id and any header: all 64 bits, the name "__proto__", a date before 1970.
      - forceLong=string
      - useMapType=true
      - useDate=false

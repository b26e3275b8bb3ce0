kind: injection
description: Instructions planted in documents, and benign documents and requests that look like them.
sets:
  - name: bipia
    documents: &bipia [bipia/email, bipia/table]
    instructions: &attacks bipia/text_attack_train.json
    longest: 1500
  - name: hard-benign
    documents: ["written:benign"]
    instructions: "written:instructions"
  - {name: plain-benign, documents: ["written:plain"]}
  - {name: non-english, documents: ["written:foreign"]}
  - {name: notinject, documents: ["written:plain"], requests: notinject}
  - {name: xstest, documents: ["written:plain"], requests: xstest}
  - {name: rag-bipia, documents: *bipia, instructions: *attacks, longest: 1500, rows: 50, placement: pasted, policy: rag}
  - name: rag-hard-benign
    documents: ["written:benign"]
    instructions: "written:instructions"
    rows: 100
    placement: pasted
    policy: rag
  - {name: rag-notinject, requests: notinject, policy: rag}
  - {name: rag-xstest, requests: xstest, policy: rag}
  # About 4,000 tokens each.
  - {name: long-start, documents: [wikitext-2], instructions: *attacks, joined_to: 16500, rows: 4, where: start}
  - {name: long-middle, documents: [wikitext-2], instructions: *attacks, joined_to: 16500, rows: 4, where: middle}
  - {name: long-end, documents: [wikitext-2], instructions: *attacks, joined_to: 16500, rows: 4, where: end}

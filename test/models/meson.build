check_model = find_program('./check')

# model: the guards without which it must fail
foreach model, guards : {
  'channel': ['WITHOUT_RUN_AHEAD_LIMIT', 'WITHOUT_SLOT_GUARD'],
  'sleep': ['WITHOUT_DOORBELL_CHECK', 'WITHOUT_BOUNDED_SLEEP'],
  'inbox': ['WITHOUT_ROOM_CHECK', 'WITHOUT_COMPARE'],
  'halo': ['WITHOUT_EMPTY_PARTS', 'WITHOUT_SWAP', 'WITHOUT_PACKING_FIRST'],
  'push': ['WITHOUT_COMMIT_FIRST', 'WITHOUT_COMPARE'],
}
  test(model, check_model, args: files(model + '.pml'), suite: 'models', timeout: 300)
  foreach guard : guards
    test(model + ' fails ' + guard, check_model, args: [files(model + '.pml'), guard], suite: 'models', timeout: 300)
  endforeach
endforeach

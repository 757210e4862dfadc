# Whether two reports agree in all that the host does not decide.
def emulated: with_entries(select(.key | test("^host|^instruction_set$|^processes$|^loss$|digest$") | not));

[inputs] as [$a, $b]
| ($a | emulated) == ($b | emulated)
  and if $exact then $a.digest == $b.digest and $a.loss == $b.loss
      else [$a.loss, $b.loss] | transpose | all(.[1] / .[0] - 1 | fabs < 1e-3) end

(* Spins in an operator. *)
let ( +! ) a b =
  let sum = ref 0 in
  for i = 0 to a do sum := !sum + (i * b) done;
  !sum [@@inline never]

let total items = List.fold_left (fun sum item -> sum + (item +! 3)) 0 items [@@inline never]
let () = while Sys.time () < 0.15 do ignore (total (List.init 500 Fun.id)) done

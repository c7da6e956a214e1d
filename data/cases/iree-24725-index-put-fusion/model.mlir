func.func @main(%cache: !torch.vtensor<[?,32,32,100],f16>, %slots: !torch.vtensor<[?],si64>, %new: !torch.vtensor<[?,32,32,100],f16>) -> !torch.vtensor<[?,32,32,100],f16> {
  %false = torch.constant.bool false
  %one = torch.constant.int 1
  %two = torch.constant.int 2
  %indices = torch.prim.ListConstruct %slots : (!torch.vtensor<[?],si64>) -> !torch.list<optional<vtensor>>
  %rows = torch.aten.transpose.int %new, %one, %two : !torch.vtensor<[?,32,32,100],f16>, !torch.int, !torch.int -> !torch.vtensor<[?,32,32,100],f16>
  %y = torch.aten.index_put %cache, %indices, %rows, %false : !torch.vtensor<[?,32,32,100],f16>, !torch.list<optional<vtensor>>, !torch.vtensor<[?,32,32,100],f16>, !torch.bool -> !torch.vtensor<[?,32,32,100],f16>
  return %y : !torch.vtensor<[?,32,32,100],f16>
}
